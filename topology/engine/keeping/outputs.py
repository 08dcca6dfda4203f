"""A keeper's emits. They wait for the commit, leave as new trees, and stay stored until those are done."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from topology.engine.cargo import Sender
from topology.engine.host import Host
from topology.engine.identity import LaneKind, identify, lane_of, mix, spans_of
from topology.engine.keeping.pages import Changes, Kind, pack_tables, unpack_tables
from topology.engine.keeping.summary import Summary
from topology.engine.origin import Origin
from topology.engine.record import TaskRecord
from topology.engine.table import Ints, Table


class Outputs(Sender):
    """Each input lane has an output lane, so that event time below can still follow each partition."""

    def __init__(self, host: Host, task: int, origin: Origin, record: TaskRecord, summary: Summary) -> None:
        self.staged_rows = 0
        self._host = host
        self._origin = origin
        self._record = record
        self._summary = summary
        name = host.topology.tasks[task].name
        self._salt = lane_of(LaneKind.LASTING, summary.generation, host.topology.task_ids[name].index(task))
        self._subscribed = {each.stream for each in host.topology.subscriptions_to(name)}
        self._staged: list[Table] = []
        self._page: int | None = None
        self._unfinished: Counter[int] = Counter()
        self._spent: list[int] = []

    @property
    def has_staged(self) -> bool:
        return bool(self._staged)

    @property
    def has_changes(self) -> bool:
        return bool(self._spent)

    @property
    def holds(self) -> bool:
        return bool(self._unfinished) or self._page is not None

    @property
    def staged_lanes(self) -> set[int]:
        return {lane for table in self._staged for lane in spans_of(table.identities)}

    def next_mark(self) -> int:
        """Names something that is not emitted. After a crash the same marks come again."""
        self._summary.serial += 1
        return self._salt ^ self._summary.serial

    def lanes_after(self, lanes: Ints) -> Ints:
        """0 stands for no input, as in a tick."""
        return mix(lanes, self._salt) & ~3

    def resend(self, pages: Mapping[int, bytes]) -> None:
        for page, body in pages.items():
            for table in unpack_tables(body, self._host.topology):
                self._unfinished[page] += len(table)
                self._origin.resend(self._origin.admit(table, self, np.full(len(table), page)))

    def stage(self, table: Table, input_lanes: Ints) -> None:
        first = self._summary.serial
        self._summary.serial += len(table)
        identities = identify(self.lanes_after(input_lanes), np.arange(first, self._summary.serial))
        self._staged.append(replace(table, identities=identities))
        self.staged_rows += len(table) * (table.stream.name in self._subscribed)

    def changes(self) -> Changes:
        changes: Changes = dict.fromkeys((Kind.EMITTED, page) for page in self._spent)
        self._spent = []
        if self.staged_rows and self._origin.allows_replay:
            self._page = self._summary.serial
            wanted = (table for table in self._staged if table.stream.name in self._subscribed)
            changes[Kind.EMITTED, self._page] = pack_tables(wanted, self._host.topology)
        return changes

    def send(self) -> None:
        """Call it once `changes` are committed."""
        admitted = []
        for table in self._staged:
            self._record.emitted(table)
            self._host.observe(table)
            if table.stream.name in self._subscribed:
                ids = None if self._page is None else np.full(len(table), self._page)
                admitted.append(self._origin.admit(table, self, ids))
        self._origin.launch_all(admitted)
        if self._page is not None:
            self._unfinished[self._page] = self.staged_rows
        self._staged, self.staged_rows, self._page = [], 0, None

    def done(self, ids: Sequence[Any]) -> None:
        if (page := ids[0]) is not None:  # Trees that end together began together.
            self._unfinished[int(page)] -= len(ids)
            if not self._unfinished[page]:
                del self._unfinished[page]
                self._spent.append(int(page))
