"""Records a task's positions: first with the job, which resumes from them, then with the consumer group."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, wait

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from spouts.kafka.group import Group
from spouts.kafka.starts import position_key
from spouts.kafka.subscription import Partition
from topology.api.context import Positions
from topology.api.errors import BadSetting, Unavailable
from topology.connect.kafka import failure


class Commits:
    """One request is under way at a time, so that an older one never overtakes a newer."""

    def __init__(self, group: Group, saved: Positions) -> None:
        self._group = group
        self._cannot = f"cannot commit for the group {group.name!r} to {group.cluster}"
        self._saved = saved
        self._confirmed: dict[Partition, int] = {}
        self._sent: dict[Partition, int] = {}
        self._request: Future[list[TopicPartition]] | None = None
        self._error: KafkaError | None = None

    def send(self, positions: Mapping[Partition, int]) -> None:
        """Does not wait for Kafka, and raises if its latest answer was a failure."""
        self._collect(patience=0)
        if behind := self._unconfirmed(positions):
            # This comes first because it fails for a worker that has been replaced.
            self._saved.save({position_key(partition): offset for partition, offset in behind.items()})
            if not self._request:
                self._sent, self._request = behind, self._group.commit(behind)
            if self._error:
                raise self._failure(self._error)

    def confirm(self, positions: Mapping[Partition, int], patience: float) -> None:
        """Returns only when Kafka has the positions."""
        deadline = time.monotonic() + patience
        self.send(positions)
        while self._unconfirmed(positions):
            if not self._collect(deadline - time.monotonic()):
                raise Unavailable(f"{self._cannot}: it does not answer.")
            self.send(positions)

    def _unconfirmed(self, positions: Mapping[Partition, int]) -> dict[Partition, int]:
        return dict(positions.items() - self._confirmed.items())

    def _collect(self, patience: float) -> bool:
        """Whether an answer came."""
        if not (self._request and wait([self._request], patience).done):
            return False
        request, self._request = self._request, None
        try:
            request.result()
        except KafkaException as failed:
            (self._error,) = failed.args
        else:
            self._error = None
            self._confirmed.update(self._sent)
        return True

    def _failure(self, error: KafkaError) -> BadSetting | Unavailable:
        if error.code() == KafkaError.UNKNOWN_MEMBER_ID:
            return Unavailable(f"{self._cannot}: other consumers are subscribed in it. Use another group.")
        return failure(self._cannot, error)
