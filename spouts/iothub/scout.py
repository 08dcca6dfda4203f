"""Keeps `Hub.partitions` up to date."""

from spouts.iothub.errand import Errand
from spouts.iothub.hub import Hub
from topology.api.errors import Unavailable

_SURVEY_SECONDS = 30


class Scout(Errand):
    def __init__(self, hub: Hub, after_silence: bool = False) -> None:
        self.hub = hub
        super().__init__("iothub scout", after_silence)

    def await_first(self, patience: float) -> None:
        """It stops unless an answer may still come, since a spout that never opens is never closed."""
        self._has_news.wait(patience)
        self.raise_failure()
        if not self.hub.partitions:
            if self.outage or self.is_stuck:
                self.stop()
            raise Unavailable(self.outage or "IoT Hub has yet to answer.")

    def _attempt(self) -> None:
        self.hub.survey()
        self._mark_well()
        self._expect_answer(False)
        self._stopped.wait(_SURVEY_SECONDS)
