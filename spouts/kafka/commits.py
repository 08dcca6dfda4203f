"""Records a task's positions: first with the job, which resumes from them, then with the consumer group."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from spouts.kafka.group import Group
from spouts.kafka.starts import Position
from spouts.kafka.subscription import Log
from topology.api.context import Positions
from topology.api.errors import BadSetting, Unavailable
from topology.connect.kafka import failure


class Commits:
    """One request is under way at a time, so that an older one never overtakes a newer."""

    def __init__(self, group: Group, store: Positions) -> None:
        self._group = group
        self._cannot = f"cannot commit for the group {group.name!r} to {group.cluster}"
        self._store = store
        self._saving = threading.Lock()
        self._latest: Mapping[Log, Position] = {}
        self._saved: dict[Log, Position] = {}
        self._sent: dict[Log, Position] = {}
        self._confirmed: dict[Log, Position] = {}
        self._request: Future[list[TopicPartition]] | None = None
        self._error: Exception | None = None

    def send(self, positions: Mapping[Log, Position]) -> None:
        """Waits for neither the store nor Kafka, and raises if the latest answer was a failure."""
        self._latest = positions
        self._collect(patience=0)
        if behind := self._unconfirmed():
            if not self._request:
                offsets = {log.partition: position.offset for log, position in behind.items()}
                # Saving comes first, because it fails for a worker that has been replaced.
                self._sent, self._request = behind, self._group.commit(offsets, first=self._save)
            if self._error:
                raise self._error.with_traceback(None)

    def confirm(self, positions: Mapping[Log, Position], patience: float) -> None:
        """Returns only when the store and Kafka have the positions."""
        deadline = time.monotonic() + patience
        self._latest = positions
        self._save()
        self.send(positions)
        while self._unconfirmed():
            if not self._collect(deadline - time.monotonic()):
                raise Unavailable(f"{self._cannot}: it does not answer.")
            self.send(positions)

    def _unconfirmed(self) -> dict[Log, Position]:
        return dict(self._latest.items() - self._confirmed.items())

    def _save(self) -> None:
        """Always the latest, since two threads call it."""
        with self._saving:
            if behind := dict(self._latest.items() - self._saved.items()):
                self._store.save({log.name: position for log, position in behind.items()})
                self._saved.update(behind)

    def _collect(self, patience: float) -> bool:
        """Whether an answer came."""
        if not (self._request and wait([self._request], patience).done):
            return False
        request, self._request = self._request, None
        try:
            request.result()
        except KafkaException as failed:
            self._error = self._failure(failed.args[0])
        except Unavailable as outage:
            self._error = outage
        else:
            self._error = None
            self._confirmed.update(self._sent)
        return True

    def _failure(self, error: KafkaError) -> BadSetting | Unavailable:
        if error.code() == KafkaError.UNKNOWN_MEMBER_ID:
            return Unavailable(f"{self._cannot}: other consumers are subscribed in it. Use another group.")
        return failure(self._cannot, error)
