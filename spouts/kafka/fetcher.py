"""The consumer, which fetches the partitions that it is given. It never joins its group."""

import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from logging import Logger
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from spouts.cursors import Cursor
from spouts.kafka.records import Layout, Records
from spouts.kafka.subscription import NO_TOPIC_ID, Partition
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
_CUT = re.compile(r"log truncation detected .* broker end offset is (\d+)")
_REMADE = re.compile(rf"Topic (\S+) changed id from (?!{NO_TOPIC_ID})")
# Messages are walked once for each field, and so many stay in the processor's cache meanwhile.
_STRIDE = 1024


class Halt(NamedTuple):
    """Why a partition is not being fetched."""

    is_out_of_range: bool
    cut: int | None = None
    """The offset from which the leader's log differs from what was read, if the leader has said."""


class Fetcher:
    def __init__(self, client: ClientSettings, group: str, log: Logger, layout: Layout) -> None:
        self.halted: dict[Partition, Halt] = {}
        """Stopped by an error. Only a later survey can tell that their offsets still mean the same."""
        self._faults: dict[Partition, tuple[int, str]] = {}
        self._remade: set[str] = set()
        self._consumer = client.connect(Consumer, {**SETTINGS, "group.id": group}, log, hear=self._hear)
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

    def refetch(self) -> None:
        """Serves the client's log without a read. Its lines queue behind records, so those must go."""
        cursors = list(self._cursors.values())
        self.stop(self.partitions)
        while self._consumer.consume(_STRIDE, 0):
            pass
        self.start(cursors)

    def known_end(self, partition: Partition) -> int:
        """Where the latest fetch found it to end, which may be seconds fresher than a survey. Or negative."""
        asked = TopicPartition(partition.topic, partition.number)
        return self._consumer.get_watermark_offsets(asked, cached=True)[1]

    def fault(self, cursor: Cursor[Partition]) -> str | None:
        """The error that it has yet to get past."""
        offset, text = self._faults.get(cursor.partition, (None, None))
        return text if offset == cursor.progress.next_offset else None

    def close(self) -> None:
        self._consumer.close()

    def _read_into(self, records: Records, limit: int) -> int:
        """Returns how many of the client's messages were records."""
        messages = self._consumer.consume(limit, 0)
        if self._remade:
            messages = self._halt_remade(messages)
        if notices := list(filter(Message.error, messages)):
            if any(map(_is_fault, notices)):
                messages = list(_up_to_faults(messages))
                notices = list(filter(Message.error, messages))
            messages = list(filterfalse(Message.error, messages))
        if messages:
            records.add(messages)
        for notice in notices:
            self._heed(notice)
        return len(messages)

    def _hear(self, line: str) -> None:
        """The client reads on at the old offset in a topic that is made again, and says so only here."""
        self._remade.update(_REMADE.findall(line))

    def _halt_remade(self, messages: list[Message]) -> list[Message]:
        """Returns the messages of other topics."""
        topics, self._remade = self._remade, set()
        self.stop(partitions := [each for each in self.partitions if each.topic in topics])
        self.halted |= dict.fromkeys(partitions, Halt(is_out_of_range=False))
        return [message for message in messages if message.topic() not in topics]

    def _heed(self, notice: Any) -> None:
        error, cursor = notice.error(), self._cursors.get((notice.topic(), notice.partition()))
        if cursor and error.code() == KafkaError._PARTITION_EOF:
            cursor.skip_to(notice.offset())
            self._faults.pop(cursor.partition, None)
            return
        text = f"cannot read {cursor.partition if cursor else 'from Kafka'}: {error.str()}"
        if error.code() in UNREADABLE or is_refusal(error):
            raise BadSetting(text)
        if not cursor:
            self._log.warning("%s", text)
            return
        self.stop([cursor.partition])
        cut = _CUT.search(error.str())
        self.halted[cursor.partition] = Halt(error.code() in OUT_OF_RANGE, int(cut[1]) if cut else None)
        if error.code() not in OUT_OF_RANGE:
            self._faults[cursor.partition] = cursor.progress.next_offset, text


def _is_fault(notice: Any) -> bool:
    return bool(notice.error().code() != KafkaError._PARTITION_EOF)


def _up_to_faults(messages: Iterable[Message]) -> Iterator[Message]:
    """The client goes on after a fault, perhaps past records that it could not read."""
    faulty = set()
    for message in messages:
        if (place := (message.topic(), message.partition())) not in faulty:
            yield message
        if message.error() and _is_fault(message):
            faulty.add(place)
