"""The consumer, which fetches the partitions that it is given. It never joins its group."""

from collections.abc import Iterable
from itertools import compress
from logging import Logger
from operator import not_
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from spouts.cursors import Cursor
from spouts.kafka.records import Layout, Records
from spouts.kafka.subscription import Partition
from topology.api.errors import BadSetting
from topology.connect.kafka import ClientSettings, is_refusal

SETTINGS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    # Otherwise a batch that was damaged on the broker's disk would pass for data.
    "check.crcs": True,
    # Reaching the end is the only news of a transaction's last marker.
    "enable.partition.eof": True,
    # A record costs the queue some 300 bytes beside its own, so its count is bounded as well as its size.
    "queued.min.messages": 25_000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.max.bytes": 2 * 1024 * 1024,
    # With the default, a full queue stops fetching for a second, and a fast topology mostly waits.
    "fetch.queue.backoff.ms": 10,
    # Without this, each failed connection is logged a second time.
    "error_cb": lambda _: None,
}
OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}
UNREADABLE = {KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED}
# Messages are walked once for each field, and so many stay in the processor's cache meanwhile.
_STRIDE = 1024


class Fetcher:
    def __init__(self, client: ClientSettings, group: str, log: Logger, layout: Layout) -> None:
        self.out_of_range: set[Partition] = set()
        """Partitions that were stopped because their next offset is not in the log."""
        self._consumer = client.connect(Consumer, {**SETTINGS, "group.id": group}, log)
        self._cursors: dict[tuple[str, int], Cursor[Partition]] = {}
        self._log = log
        self._layout = layout

    @property
    def partitions(self) -> set[Partition]:
        return {cursor.partition for cursor in self._cursors.values()}

    def start(self, cursors: Iterable[Cursor[Partition]]) -> None:
        starts = []
        for cursor in cursors:
            topic, number, _ = cursor.partition
            self._cursors[topic, number] = cursor
            self.out_of_range.discard(cursor.partition)
            offset = cursor.progress.next_offset
            # Given the epoch, the client notices a log that was cut back and has grown again.
            starts.append(TopicPartition(topic, number, offset, leader_epoch=cursor.epoch_at(offset)))
        if starts:
            self._consumer.incremental_assign(starts)

    def stop(self, partitions: Iterable[Partition]) -> None:
        """Also discards what was fetched from them and not yet read."""
        for topic, number, _ in partitions:
            del self._cursors[topic, number]
            self._consumer.incremental_unassign([TopicPartition(topic, number)])

    def read(self, limit: int) -> Records:
        """Takes what has been fetched, without waiting."""
        records = Records(self._cursors, self._layout)
        while limit > 0 and self._read_into(records, min(limit, _STRIDE)) == _STRIDE:
            limit -= _STRIDE
        return records

    def known_end(self, partition: Partition) -> int:
        """Where the latest fetch found it to end, which may be seconds fresher than a survey. Or negative."""
        asked = TopicPartition(partition.topic, partition.number)
        return self._consumer.get_watermark_offsets(asked, cached=True)[1]

    def close(self) -> None:
        self._consumer.close()

    def _read_into(self, records: Records, limit: int) -> int:
        """Returns how many of the client's messages were records."""
        messages = self._consumer.consume(limit, 0)
        notices: list[Message] = []
        if any(map(Message.error, messages)):
            errors = list(map(Message.error, messages))
            notices, messages = list(compress(messages, errors)), list(compress(messages, map(not_, errors)))
        if messages:
            records.add(messages)
        for notice in notices:
            self._heed(notice)
        return len(messages)

    def _heed(self, notice: Any) -> None:
        error, cursor = notice.error(), self._cursors.get((notice.topic(), notice.partition()))
        if cursor and error.code() == KafkaError._PARTITION_EOF:
            cursor.skip_to(notice.offset())
        elif cursor and error.code() in OUT_OF_RANGE:
            self.stop([cursor.partition])
            self.out_of_range.add(cursor.partition)
        elif error.code() in UNREADABLE or is_refusal(error):
            raise BadSetting(f"cannot read {cursor.partition if cursor else 'from Kafka'}: {error.str()}")
        else:
            self._log.warning("Kafka: %s", error.str())
