"""The spout itself: its arguments, and what it does at each of the engine's calls."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from spouts.mqtt.backlog import Backlog, Row
from spouts.mqtt.receiver import Receiver
from spouts.mqtt.repeats import Repeats
from spouts.mqtt.routes import Filters, checked_filters, checked_streams, expanded, require_reachable, router
from spouts.mqtt.rows import FIELDS, columns_of
from spouts.mqtt.session import Note, Plan, Session, notes_of
from spouts.silence import Silence
from topology.api.components import Contents, Places, Spout
from topology.api.config import require_count
from topology.api.context import Context
from topology.api.errors import GraphError, Unavailable
from topology.api.tuples import DEFAULT_STREAM
from topology.connect.mqtt.broker import BrokerUrl, require_client_id
from topology.connect.mqtt.topics import unshared
from topology.connect.progress import Offsets
from topology.connect.settings import expand

_NUMBERS = 1 << 44
"""A message's id is its track times this, plus its number in the journal."""
_DRY_JOURNAL_BYTES = 64 << 20
_IF_SILENT = (
    "If some were published, compare their topics with %s, level by level and in the same case, and check "
    "that the broker lets this user read them. A subscription to '#' shows every topic."
)


class MqttSpout(Spout):
    """Subscribes to one filter or a list, in a lasting session. Only `$share/` filters use several tasks.

    `streams={"name": filters}` routes by topic, and what matches none goes to the default stream. Messages
    wait in a durable journal, of up to `journal_bytes` for each task, so a slow sink loses none.
    """

    tick_seconds = 0.1

    def __init__(
        self,
        url: str,
        topic: Filters,
        *,
        streams: Mapping[str, Filters] | None = None,
        retained: bool = True,
        client_id: str | None = None,
        journal_bytes: int = 1 << 30,
    ) -> None:
        self._url = BrokerUrl("MqttSpout", url)
        self._filters = checked_filters(topic)
        self._streams = checked_streams(streams)
        require_reachable(self._streams, self._filters)
        require_client_id("MqttSpout", client_id)
        require_count("MqttSpout: journal_bytes", journal_bytes)
        if not isinstance(retained, bool):
            raise GraphError(f"MqttSpout: retained must be True or False, not {retained!r}.")
        self.outputs = dict.fromkeys([DEFAULT_STREAM, *self._streams], FIELDS)
        self._retained = retained
        self._client_id = client_id
        self._journal_bytes = journal_bytes

    def __repr__(self) -> str:
        return f"MqttSpout({str(self._url)!r}, {self._filters!r})"

    def open(self, context: Context) -> None:
        self._context = context
        self._stream_of = router(self._streams)
        plan, notes = self._plan(), notes_of(context)
        if plan.filters_of(context.task_index):
            notes.setdefault(context.task_index, Note())
        elif context.task_index == 1 and not context.dry_run:
            context.log.warning("Only its first task receives, as no filter is like '$share/group/home/#'.")
        self._silence = Silence(context, _IF_SILENT % ", ".join(map(repr, plan.filters)))
        limit = _DRY_JOURNAL_BYTES if context.dry_run else self._journal_bytes
        # A task also takes over the lanes of tasks that a rebalance removed. Theirs are the older messages.
        lanes = sorted((it for it in notes if it % context.task_count == context.task_index), reverse=True)
        self._backlogs = {lane: Backlog(context.journal, lane, limit) for lane in lanes}
        # Streams are emitted one after the other, so numbers rise only within each.
        self._tracks = list(product(lanes, self.outputs))
        repeats = {lane: Repeats(backlog) for lane, backlog in self._backlogs.items()}
        sessions = {lane: Session(context, plan, lane, notes[lane]) for lane in lanes}
        self._receivers = [
            Receiver(context, session, self._backlogs[lane], repeats[lane])
            for lane, session in sessions.items()
            if not session.is_retiring or session.note.filters or session.note.broker
        ]
        try:
            self._await_subscriptions()
            # With a position, a run says that it resumes, and a graph that renames this spout is refused.
            context.positions.save({"client_id": plan.client_id})
        except BaseException:
            self.close()
            raise
        for filter in plan.filters:
            # Not refused, since a topic may have such a level.
            if "*" in filter.split("/") and context.task_index == 0:
                context.log.warning(
                    "* is no wildcard in %r. Write + for one level, or # for the rest.", filter
                )
        self._show_gauges()

    def activate(self) -> None:
        for receiver in self._receivers:
            receiver.may_prune = True  # Not before, since a replacement that cannot start is rolled back.

    def next_tuple(self) -> None:
        for lane, backlog in self._backlogs.items():
            numbers, rows = backlog.take(self.wanted)
            if rows:
                self._emit(lane, np.array(numbers), rows)
                if self._context.dry_run:  # No acks will come.
                    backlog.finish(numbers)
                    backlog.commit()
                return

    def ack(self, id: int) -> None:
        self.ack_many([id])

    def ack_many(self, ids: Sequence[int]) -> None:
        tracks, numbers = np.divmod(np.asarray(ids), _NUMBERS)
        for track in np.flatnonzero(np.bincount(tracks)):
            self._backlogs[self._tracks[track][0]].finish(numbers[tracks == track].tolist())

    def position(self, id: int) -> str:
        track, number = divmod(int(id), _NUMBERS)
        return f"message {number} of journal {self._tracks[track][0]}"

    def locate_many(self, ids: Sequence[int]) -> Places:
        return Places(list(self.backlogs()), *np.divmod(np.asarray(ids), _NUMBERS))

    def backlogs(self) -> dict[str, bool]:
        return {f"{lane} {stream}": self._backlogs[lane].has_untaken for lane, stream in self._tracks}

    def commit(self) -> None:
        for backlog in self._backlogs.values():
            backlog.commit()

    def tick(self) -> None:
        """Trouble is raised here and not in `next_tuple`, so that the journal is emitted meanwhile."""
        self._show_gauges()
        troubles = [trouble for receiver in self._receivers if (trouble := receiver.trouble)]
        if any(receiver.has_heard for receiver in self._receivers):
            self._silence.end()
        self._silence.check(is_listening=not troubles)
        for trouble in troubles:
            if not isinstance(trouble, Unavailable):
                raise trouble
        if troubles:
            raise Unavailable(*troubles[0].args)

    def close(self) -> None:
        for receiver in self._receivers:
            receiver.stop()

    def _plan(self) -> Plan:
        context, filters = self._context, expanded(self._filters)
        # 18 characters and a task's index stay within the 23 that every broker allows.
        client_id = f"topo{context.journal.identity()[:14]}"
        if context.dry_run:  # Its store is new, and so is that id. It must not join the user's own group.
            filters = list(dict.fromkeys(map(unshared, filters)))
        elif self._client_id:
            client_id = expand(self._client_id)
        return Plan(self._url.resolve(context), client_id, filters, self._retained)

    def _await_subscriptions(self) -> None:
        """A broker that has worked before may be down: what the journal has is emitted all the same."""
        for receiver in self._receivers:
            receiver.has_tried.wait()
            trouble, may_wait = receiver.trouble, receiver.session.is_established or receiver.backlog.is_full
            if trouble and not (isinstance(trouble, Unavailable) and may_wait):
                raise trouble

    def _emit(self, lane: int, numbers: Offsets, rows: list[Row]) -> None:
        places: dict[str, list[int]] = defaultdict(list)
        for at, row in enumerate(rows if self._streams else ()):
            places[self._stream_of(row[1])].append(at)
        parts = [(stream, numbers[ats], [rows[at] for at in ats]) for stream, ats in places.items()]
        for stream, some_numbers, some_rows in parts or [(DEFAULT_STREAM, numbers, rows)]:
            ids = some_numbers + self._tracks.index((lane, stream)) * _NUMBERS
            columns = columns_of(some_rows)
            contents = Contents.SENDABLE if any(columns[-1]) else Contents.SCALARS
            self.emit_columns(columns, ids, stream, contents=contents)

    def _show_gauges(self) -> None:
        self._context.gauges.update(
            lag=sum(backlog.messages for backlog in self._backlogs.values()),
            journal_bytes=sum(backlog.size for backlog in self._backlogs.values()),
            oversized=sum(receiver.oversized for receiver in self._receivers),
            lost_sessions=sum(receiver.session.note.losses for receiver in self._receivers),
            possible_gaps=sum(receiver.session.note.gaps for receiver in self._receivers),
        )
