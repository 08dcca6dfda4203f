"""Reads and writes a consumer group's offsets, one request at a time, off the spout's thread.

It is a consumer that fetches nothing. The admin client has the same requests, but in librdkafka 2.16
they can abort the process when a broker comes back after one has timed out.
"""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from logging import Logger

from confluent_kafka import Consumer, KafkaException, TopicPartition

from spouts.kafka.admin import REQUEST_SECONDS
from spouts.kafka.subscription import Partition
from topology.connect.kafka import ClientSettings

_SETTINGS = {"enable.auto.commit": False, "error_cb": lambda _: None, "log_level": 3}
# A commit waits for the group's coordinator as long as a session would, and this client has no session.
_OVERRIDES = {"group.protocol": "classic", "session.timeout.ms": 4000, "socket.timeout.ms": 4000}


class Group:
    def __init__(self, settings: ClientSettings, name: str, log: Logger) -> None:
        self.name = name
        self.cluster = settings.cluster
        self._consumer = settings.connect(Consumer, {**_SETTINGS, "group.id": name}, log, _OVERRIDES)
        self._thread = ThreadPoolExecutor(1, "kafka-group")

    def commit(
        self, positions: Mapping[Partition, int], first: Callable[[], None]
    ) -> Future[list[TopicPartition]]:
        """Nothing is committed if `first` raises."""
        offsets = [TopicPartition(each.topic, each.number, offset) for each, offset in positions.items()]

        def commit() -> list[TopicPartition]:
            first()
            return self._consumer.commit(offsets=offsets, asynchronous=False)

        return self._ask(commit)

    def committed(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """Blocks, and raises `KafkaException`."""
        asked = {TopicPartition(each.topic, each.number): each for each in partitions}
        if not asked:
            return {}
        answer = self._ask(lambda: self._consumer.committed(list(asked), REQUEST_SECONDS)).result()
        return {asked[each]: each.offset for each in answer if each.offset >= 0}

    def poll(self) -> None:
        """Serves its log and callbacks, which would otherwise pile up."""
        self._thread.submit(self._consumer.poll, 0)

    def close(self) -> None:
        self._thread.submit(self._consumer.close)

    def _ask(self, request: Callable[[], list[TopicPartition]]) -> Future[list[TopicPartition]]:
        def ask() -> list[TopicPartition]:
            answer = request()
            # A request can succeed as a whole and still fail for a partition.
            if error := next((each.error for each in answer if each.error), None):
                raise KafkaException(error)
            return answer

        return self._thread.submit(ask)
