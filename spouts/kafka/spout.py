"""The spout itself: its arguments, and what it does at each of the engine's calls."""

from collections.abc import Mapping, Sequence
from typing import Any

from spouts.cursors import PartitionSpout
from spouts.kafka.admin import Admin
from spouts.kafka.assignment import Assignment
from spouts.kafka.commits import Commits
from spouts.kafka.fetcher import Fetcher
from spouts.kafka.group import Group
from spouts.kafka.records import EXTRA_FIELDS, FIELDS, Layout
from spouts.kafka.scout import Scout
from spouts.kafka.starts import FirstOffset
from spouts.kafka.subscription import Subscription, Topics, check_topics
from topology.api.components import Contents, Spout
from topology.api.config import Guarantee, require_seconds
from topology.api.context import Context
from topology.api.errors import GraphError, Unavailable, suggest
from topology.connect.kafka import ClientSettings
from topology.connect.settings import expand

PATIENCE = 2.0
"""The longest, in seconds, that one call waits for the cluster."""
UNREAD_SECONDS = 300.0
"""How long the client may keep its log lines while the spout is not polled. An outage makes 40 a second."""

COMMITS_FOLLOW_ACKS = "The spout commits a record when it is finished. Leave this setting out."
RESERVED = {
    "enable.auto.commit": COMMITS_FOLLOW_ACKS,
    "auto.commit.enable": COMMITS_FOLLOW_ACKS,
    "enable.auto.offset.store": COMMITS_FOLLOW_ACKS,
    "auto.commit.interval.ms": "Use commit_seconds=.",
    "auto.offset.reset": "Use first_offset=.",
    "group.id": "Use group=.",
    "enable.partition.eof": "The spout needs it on. Leave this setting out.",
}


class KafkaSpout(PartitionSpout):
    """Reads a topic, a list of topics, or all whose whole name matches a compiled pattern.

    Partitions are dealt to tasks by index. `group` only holds commits, and is "topology.component" unless
    given. `settings` are librdkafka's. Tombstones are skipped, or with `tombstones=True` have the value None.
    """

    _unit = "offset"

    def __init__(
        self,
        servers: str | Sequence[str],
        topic: Topics,
        group: str | None = None,
        *,
        first_offset: FirstOffset | None = None,
        commit_seconds: float = Spout.commit_seconds,
        tombstones: bool = False,
        extra_fields: Sequence[str] = (),
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._client = ClientSettings("KafkaSpout", servers, settings, RESERVED)
        check_topics(topic)
        require_seconds("KafkaSpout: commit_seconds", commit_seconds)
        if group is not None and not (isinstance(group, str) and group):
            raise GraphError(f"KafkaSpout: group must be a name, not {group!r}.")
        if first_offset is None:
            # A group that nobody named has only this job's commits, from before a reset or from a trial run.
            first_offset = FirstOffset.UNCOMMITTED_EARLIEST if group else FirstOffset.EARLIEST
        if not isinstance(first_offset, FirstOffset):
            hint = suggest(f"FirstOffset.{first_offset}", map(str, FirstOffset))
            raise GraphError(f"KafkaSpout: first_offset must be a FirstOffset, not {first_offset!r}. {hint}")
        if not isinstance(tombstones, bool):
            raise GraphError(f"KafkaSpout: tombstones must be True or False, not {tombstones!r}.")
        if isinstance(extra_fields, str) or not EXTRA_FIELDS.keys() >= set(extra_fields):
            raise GraphError(f"KafkaSpout: extra_fields is a list out of {list(EXTRA_FIELDS)}.")
        self.outputs = (*FIELDS, *extra_fields)
        self._extra_fields = tuple(extra_fields)
        self.commit_seconds = commit_seconds
        self._topics = topic
        self._group = group
        self._first_offset = first_offset
        self._tombstones = tombstones

    def open(self, context: Context) -> None:
        self._context = context
        group = expand(self._group or f"{context.topology}.{context.component}")
        subscription = Subscription(self._topics, context.task_index, context.task_count)
        # The scout outlasts a failed `open`, so that a slow cluster is not dialled afresh each time.
        if not hasattr(self, "_scout"):
            self._group_client = Group(self._client, group, context.log)
            admin = Admin(self._client, context.log)
            self._scout = Scout(admin, subscription, self._group_client, context.clock)
        survey = self._scout.first_survey(PATIENCE)
        self._commits = Commits(self._group_client, context.positions)
        self._commit_due = context.clock() + self.commit_seconds
        self._read_at = context.clock()
        layout = Layout(subscription.only_topic, self._tombstones, self._extra_fields)
        self._fetcher = Fetcher(self._client, group, context.log, layout)
        self._assignment = Assignment(context, self._first_offset, self._fetcher)
        self._cursors = self._assignment.cursors
        context.gauges.update(expired=0, tombstones=0)
        try:
            self._assignment.follow(survey)
        except Exception:
            self._fetcher.close()
            raise
        context.gauges["lag"] = self._assignment.lag

    def next_tuple(self) -> None:
        records, self._read_at = self._fetcher.read(self.wanted), self._context.clock()
        self._context.gauges["tombstones"] += records.skipped_tombstones
        if records:
            columns, ids = records.columns_and_ids()
            contents = Contents.SENDABLE if "headers" in self._extra_fields else Contents.SCALARS
            self.emit_columns(columns, ids, contents=contents)
            if self._context.dry_run:  # No acks will come, and unfinished offsets would pile up.
                self._cursors.finished(ids)

    def backlogs(self) -> dict[str, bool]:
        return self._assignment.backlogs

    def commit(self) -> None:
        self._commit(confirmed=self._context.config.guarantee is Guarantee.AT_MOST_ONCE)

    def tick(self) -> None:
        """Does what no ack prompts, also while the spout is paused.

        An outage is raised here and not in `next_tuple`, so that what can be read goes on at full speed.
        """
        if (now := self._context.clock()) >= self._read_at + UNREAD_SECONDS:
            self._fetcher.refetch()
            self._read_at = now
        self._scout.patrol(self._assignment)
        self._context.gauges["lag"] = self._assignment.lag
        if self._context.clock() >= self._commit_due:
            self._commit(confirmed=False)
        if outage := self._scout.outage or self._assignment.fault:
            raise Unavailable(outage)

    def deactivate(self) -> None:
        self._commit_due = self._context.clock()

    def close(self) -> None:
        try:
            self._commit(confirmed=True)
        except Unavailable as outage:
            self._context.log.warning("the last commit may be missing: %s", outage)
        finally:
            self._scout.close()
            self._group_client.close()
            self._fetcher.close()

    def _commit(self, *, confirmed: bool) -> None:
        if self._context.dry_run:
            return
        if confirmed:
            self._commits.confirm(self._assignment.positions, PATIENCE)
        else:
            self._commits.send(self._assignment.positions)
        self._commit_due = self._context.clock() + self.commit_seconds
