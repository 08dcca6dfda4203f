"""Keeps track of which partitions the hub has."""

from spouts.iothub.errand import Errand
from spouts.iothub.hub import Hub, Partition
from topology.api.errors import Unavailable

_SURVEY_SECONDS = 30


class Scout(Errand):
    def __init__(self, hub: Hub) -> None:
        self.hub = hub
        self.partitions: list[Partition] = []
        super().__init__("iothub scout")

    def survey(self) -> list[Partition]:
        """Any thread may call it."""
        self.partitions = partitions = self.hub.partitions()
        return partitions

    def await_first(self, patience: float) -> None:
        self._has_news.wait(patience)
        self.raise_failure()
        if not self.partitions:
            if self._outage:  # A spout that never opens is never closed.
                self.stop()
            raise Unavailable(self.outage or "IoT Hub has yet to answer.")

    def _attempt(self) -> None:
        self.survey()
        self._is_well()
        self._stopped.wait(_SURVEY_SECONDS)
