"""Which topics a spout reads, and which of its tasks reads each partition."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from zlib import crc32

from topology.api.errors import GraphError
from topology.connect.settings import REFERENCE, expand

Topics = str | Sequence[str] | re.Pattern[str]

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
INTERNAL_TOPICS = {"__consumer_offsets", "__transaction_state", "__share_group_state"}
NO_TOPIC_ID = "A" * 22
"""Zero, in base64. Kafka before 2.8 gives it for every topic."""


class Partition(NamedTuple):
    topic: str
    number: int
    topic_id: str
    """Offsets mean nothing in another topic of the same name: one made anew, or on another cluster."""

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class Log(NamedTuple):
    """A partition for as long as its offsets keep their meaning. Once it is cut back, they are used again."""

    partition: Partition
    generation: int = 0

    @property
    def name(self) -> str:
        """The key of its saved position, and its messages' lane."""
        return f"{self.partition} {self.partition.topic_id} {self.generation}"

    @property
    def oldest_key(self) -> str:
        """Under it the log's oldest record is saved, beside the positions."""
        return f"{self.name} oldest"


def check_topics(topics: Topics) -> None:
    if isinstance(topics, re.Pattern) and isinstance(topics.pattern, str):
        return
    names = [topics] if isinstance(topics, str) else topics
    if not (isinstance(names, Sequence) and names and all(map(_is_topic_name, names))):
        raise GraphError(
            f"KafkaSpout: {topics!r} does not name a topic. A name has letters, digits, '.', '_' and '-'. "
            "For several topics give a list of names, or re.compile(pattern)."
        )


def _is_topic_name(name: object) -> bool:
    return isinstance(name, str) and bool(TOPIC_NAME.fullmatch(REFERENCE.sub("x", name)))


class Subscription:
    """One task's share. Tasks need no agreement, since each works out the same deal."""

    def __init__(self, topics: Topics, task_index: int, task_count: int) -> None:
        self.pattern: re.Pattern[str] | None = None
        self.names: list[str] = []
        if isinstance(topics, re.Pattern):
            self.pattern = topics
        else:
            self.names = sorted(set(map(expand, [topics] if isinstance(topics, str) else topics)))
        self._task_index = task_index
        self._task_count = task_count

    @property
    def only_topic(self) -> str | None:
        return self.names[0] if len(self.names) == 1 else None

    def matching(self, topics: Iterable[str]) -> list[str]:
        """Those of the cluster's topics whose whole name fits the pattern."""
        return sorted(filter(self.pattern.fullmatch, set(topics) - INTERNAL_TOPICS)) if self.pattern else []

    def owns(self, partition: Partition) -> bool:
        """A topic's partitions are dealt in turn. Nothing that appears later can change the answer."""
        return (self._first_task(partition.topic) + partition.number) % self._task_count == self._task_index

    def _first_task(self, topic: str) -> int:
        if self.pattern:
            return crc32(topic.encode())
        return self.names.index(topic) * self._task_count // len(self.names)
