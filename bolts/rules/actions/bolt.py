"""The bolt that takes all the results of a stream's rules.

It acks a result once each of its actions has it in a durable backlog. Other threads send from there, so a far
side that is down or slow holds up no one else.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import count
from math import inf
from typing import Any

import msgspec

from bolts.rules.actions.action import Action, Row
from bolts.rules.actions.backlog import Backlog
from bolts.rules.actions.couriers import Couriers
from bolts.rules.actions.kinds import ActionSpec
from bolts.rules.actions.line import Line
from bolts.rules.actions.outlet import Outlet
from topology.api.components import BatchBolt
from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting, Unavailable
from topology.api.tuples import Batch

BACKLOG_BYTES = 128 << 20
GRACE_SECONDS = 2.0
"""How long a deleted action goes on sending. What it then has left becomes dead letters."""
_CLOSE_SECONDS = 3.0


class Actions(BatchBolt):
    """Takes the fields `rule` and `rows`. `reconfigure` takes a list of `ActionSpec`, as JSON data."""

    batch_size = 10_000
    batch_seconds = 0.005
    tick_seconds = 0.05
    repeats_writes = True

    def __init__(self, backlog_bytes: int = BACKLOG_BYTES) -> None:
        self._backlog_bytes = backlog_bytes

    def prepare(self, context: Context) -> None:
        if context.task_count > 1:
            raise BadSetting("a stream's actions run in one task, which keeps each rule's results in order.")
        self._context = context
        self._couriers = Couriers(context.clock)
        self._specs: dict[str, ActionSpec] = {}
        self._lines: dict[Hashable, Line] = {}
        self._line_of: dict[Outlet, Line] = {}
        self._routes: dict[str, list[Outlet]] = {}
        lanes = {key: lane for lane, key in context.journal.notes().items() if key}
        self._outlets = {key: Outlet(context, key, Backlog(context.journal, it)) for key, it in lanes.items()}

    def reconfigure(self, settings: Any) -> None:
        specs = {it.key: it for it in msgspec.convert(settings, list[ActionSpec])}
        earlier = {key: spec.properties for key, spec in self._specs.items()}
        changed = [spec for key, spec in specs.items() if spec.properties != earlier.get(key)]
        for spec in changed:
            outlet = self._outlets.get(spec.key) or self._open(spec.key)
            try:
                outlet.action, outlet.retry_at = spec.read(), 0.0
            except BadSetting as error:  # Such as a driver that the pool has and this host lacks.
                outlet.action = None
                outlet.note(error)
        now = self._context.clock()
        for key, outlet in self._outlets.items():
            outlet.removed_at = inf if key in specs else min(outlet.removed_at, now)
            outlet.expects_more = key in specs and not specs[key].is_stopped
        self._specs = specs
        ending = [it for it in self._outlets.values() if it.backlog.unfinished and not it.expects_more]
        self._rewire([*ending, *(self._outlets[spec.key] for spec in changed)])

    def execute_batch(self, batch: Batch) -> None:
        results: dict[str, list[list[Row]]] = defaultdict(list)
        for at, (rule, rows) in enumerate(zip(batch.column("rule"), batch.column("rows"), strict=True)):
            if rule in self._routes or self._outlets_for(rule):
                results[rule].append(rows)
            else:
                self.fail(batch[at], BadRecord(f"{rule} has been deleted, so this result has no action."))
        entries: dict[Outlet, list[list[Row]]] = defaultdict(list)
        for rule, some in results.items():
            for outlet in self._outlets_for(rule):
                entries[outlet] += outlet.entries_of(some)
        self._store(entries)

    def tick(self) -> None:
        self._couriers.tend()
        outlets = self._outlets.values()
        Backlog.commit(self._context.journal, [it.backlog for it in outlets])
        self._context.gauges.update(
            backlog=sum(it.backlog.unfinished for it in outlets),
            waiting_actions=sum(bool(it.trouble) for it in outlets),
        )
        self._retire(self._context.clock() - GRACE_SECONDS)

    def cleanup(self) -> None:
        for line in set(self._lines.values()) - self._couriers.close(_CLOSE_SECONDS):
            line.close()
        self._retire(self._context.clock())
        Backlog.commit(self._context.journal, [it.backlog for it in self._outlets.values()])

    def details(self) -> dict[str, Any]:
        return {key: outlet.details() for key, outlet in self._outlets.items()}

    def _outlets_for(self, rule: str) -> Sequence[Outlet]:
        """A replayed dead letter names its action. If that is gone, the rule's others of its kind get it."""
        if found := self._routes.get(rule):
            return found
        if (outlet := self._outlets.get(rule)) and outlet.removed_at == inf:
            return [outlet]
        kind = rule.rpartition("/")[0] + "/"
        return [it for it in self._routes.get(rule.partition("/")[0], ()) if it.key.startswith(kind)]

    def _store(self, entries: dict[Outlet, list[list[Row]]]) -> None:
        full = BadRecord(f"its backlog is full, at {self._backlog_bytes:,} bytes.")
        pages = {}
        for outlet, some in entries.items():
            if outlet.backlog.size < self._backlog_bytes:
                pages[outlet] = outlet.backlog.pages_for(some)
            else:
                outlet.bury([(rows, full) for rows in some])
        self._context.journal.append_many(page for some in pages.values() for page in some)
        for outlet, some in entries.items():
            outlet.backlog.added(pages.get(outlet, ()))
            outlet.received += len(some)
        self._wake([it for it in pages if not (it.trouble and it.is_sending)])

    def _wake(self, outlets: Sequence[Outlet]) -> None:
        for line in {self._line_of[it] for it in outlets if it in self._line_of}:
            self._couriers.wake(line)

    def _open(self, key: str) -> Outlet:
        journal, taken = self._context.journal, {it.backlog.lane for it in self._outlets.values()}
        lane = next(number for number in count() if number not in taken)
        journal.save_note(lane, key)
        self._outlets = self._outlets | {key: Outlet(self._context, key, Backlog(journal, lane))}
        return self._outlets[key]

    def _rewire(self, changed: Sequence[Outlet]) -> None:
        members: dict[Hashable, dict[Outlet, Action]] = defaultdict(dict)
        current: dict[str, list[Outlet]] = defaultdict(list)
        removed: dict[str, list[Outlet]] = defaultdict(list)
        for key, outlet in self._outlets.items():
            (current if outlet.removed_at == inf else removed)[key.partition("/")[0]].append(outlet)
            if action := outlet.action:
                members[action.destination or id(action)][outlet] = action
        # A deleted rule's last results may still be on their way here.
        self._routes = dict(removed) | current
        for destination in self._lines.keys() - members.keys():
            self._lines[destination].members = {}
            self._couriers.wake(self._lines.pop(destination))
        for destination, some in members.items():
            new_sink = next(iter(some.values())).sink
            self._lines.setdefault(destination, Line(self._context, new_sink)).members = some
        self._line_of = {outlet: line for line in self._lines.values() for outlet in line.members}
        self._wake(changed)

    def _retire(self, removed_by: float) -> None:
        """Takes a step towards the end of each action that was deleted by then."""
        retiring = [it for it in self._outlets.values() if it.removed_at <= removed_by]
        if any(outlet.action for outlet in retiring):
            for outlet in retiring:
                outlet.action = None
            self._rewire([])
        for outlet in retiring:
            if outlet.backlog.is_empty:
                self._context.journal.save_note(outlet.backlog.lane, "")
                self._outlets = {key: it for key, it in self._outlets.items() if it is not outlet}
                self._rewire([])
            elif outlet.in_use.acquire(blocking=False):
                try:
                    outlet.abandon()
                except Unavailable as outage:
                    outlet.note(outage)
                finally:
                    outlet.in_use.release()
