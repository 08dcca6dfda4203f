"""Asks the cluster what there is to read. These calls block, so they are not made on the spout's thread."""

from dataclasses import dataclass
from typing import Any

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ClusterMetadata, OffsetSpec  # type: ignore[attr-defined]

from spouts.kafka.admin import REQUEST_SECONDS
from spouts.kafka.group import Group
from spouts.kafka.starts import Extent, Oldest
from spouts.kafka.subscription import INTERNAL_TOPICS, NO_TOPIC_ID, Partition, Subscription
from topology.api.errors import suggest
from topology.connect.kafka import is_refusal

MAX_TOPICS_SHOWN = 20
EARLIEST, LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
OLDEST = OffsetSpec.for_timestamp(0)
"""Only an answer by time has its record's timestamp."""


@dataclass(frozen=True)
class Survey:
    existing: list[Partition]
    """Every partition of the subscribed topics, whichever task reads it."""
    own: list[Partition]
    extents: dict[Partition, Extent]
    """For those of this task's partitions whose leader answered."""
    oldest: dict[Partition, Oldest]
    """For those that have records, but no topic id."""
    committed: dict[Partition, int]
    halted: frozenset[Partition]
    """The partitions that were already halted when the survey began."""
    problems: list[str]
    """A sentence on each topic that is missing, and each of this task's partitions that did not answer."""


class Surveyor:
    def __init__(self, admin: AdminClient, subscription: Subscription, group: Group) -> None:
        self._admin = admin
        self._subscription = subscription
        self._group = group

    def survey(self, begun: frozenset[Partition], halted: frozenset[Partition]) -> Survey:
        """Commits are looked up only for partitions not yet `begun`. Raises `KafkaException`."""
        names = self._subscription.names or self._subscription.matching(self._metadata().topics)
        topics = {name: self._partitions(name) for name in names}
        existing = [partition for partitions in topics.values() for partition in partitions]
        own = list(filter(self._subscription.owns, existing))
        # Asked first, so that the extents of a topic which it shows to be new are the new topic's.
        found = self._offsets([each for each in own if each.topic_id.startswith(NO_TOPIC_ID)], OLDEST)
        oldest = {each: Oldest(it.offset, it.timestamp) for each, it in found.items()}
        firsts, ends = self._offsets(own, EARLIEST), self._offsets(own, LATEST)
        answered = [each for each in own if each in firsts and each in ends]
        extents = {it: Extent(firsts[it].offset, ends[it].offset, ends[it].leader_epoch) for it in answered}
        committed = self._group.committed(each for each in own if each not in begun)
        silent = [f"The leader of {each} does not answer." for each in own if each not in extents]
        problems = self._explain_missing(topics) + silent
        return Survey(existing, own, extents, oldest, committed, halted, problems)

    def _metadata(self, topic: str | None = None) -> ClusterMetadata:
        return self._admin.list_topics(topic, timeout=REQUEST_SECONDS)

    def _partitions(self, name: str) -> list[Partition]:
        cluster = self._metadata(name)
        topic = cluster.topics[name]
        if topic.error and topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(topic.error)
        if not topic.partitions:
            return []
        topic_id = self._topic_id(name, str(cluster.cluster_id))
        return [Partition(name, number, topic_id) for number in sorted(topic.partitions)]

    def _topic_id(self, name: str, cluster_id: str) -> str:
        if cluster_id.startswith("mockCluster"):
            return cluster_id  # librdkafka's embedded broker neither describes topics nor deletes them.
        requests = self._admin.describe_topics(TopicCollection([name]), request_timeout=REQUEST_SECONDS)
        topic_id = str(requests[name].result().topic_id)
        return f"{topic_id}@{cluster_id}" if topic_id == NO_TOPIC_ID else topic_id

    def _offsets(self, partitions: list[Partition], which: OffsetSpec) -> dict[Partition, Any]:
        """Leaves out a partition that has no leader, so that it does not hold up the others."""
        if not partitions:
            return {}
        asked = {TopicPartition(each.topic, each.number): each for each in partitions}
        requests = self._admin.list_offsets(
            dict.fromkeys(asked, which),
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=REQUEST_SECONDS,
        )
        offsets = {}
        for key, request in requests.items():
            try:
                offsets[asked[key]] = request.result()
            except KafkaException as failed:
                if is_refusal(failed.args[0]):
                    raise
        # For a leader that is dead and not yet replaced, the client gives a negative offset and no error.
        return {partition: found for partition, found in offsets.items() if found.offset >= 0}

    def _explain_missing(self, topics: dict[str, list[Partition]]) -> list[str]:
        if topics and all(topics.values()):
            return []
        known = sorted(set(self._metadata().topics) - INTERNAL_TOPICS)
        if pattern := self._subscription.pattern:
            none = f"No topic's whole name matches {pattern.pattern!r}. {_hint(pattern.pattern, known)}"
            return [] if topics else [none]
        absent = [name for name, partitions in topics.items() if not partitions]
        return [f"The topic {name!r} does not exist. {_hint(name, known)}" for name in absent]


def _hint(name: str, known: list[str]) -> str:
    hint = suggest(name, known)
    too_long = len(known) > MAX_TOPICS_SHOWN and hint.startswith("Known")
    return f"None of the {len(known):,} topics has a name like it." if too_long else hint
