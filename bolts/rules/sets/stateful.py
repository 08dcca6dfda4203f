"""Runs the rules that have a window or an analytic function."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from bolts.rules.running.runner import Runner
from bolts.rules.running.saved import orphans, require_known_format
from bolts.rules.running.windowing import Clocks
from bolts.rules.sets.roster import Roster, RosterBolt
from bolts.rules.sets.sheet import FIELDS, Sheet, Tallies
from bolts.windows.shelf import Shelves
from topology.api.columns import ColumnBolt, Transformed
from topology.api.components import Outputs, shared_fields
from topology.api.context import Context
from topology.api.errors import BadRecord
from topology.api.operator import Operator, Sources
from topology.api.tuples import Rows, Stream

_SECONDS_PER_RULE = 5e-3
"""Of a turn. A window costs some hundred microseconds for each batch, however small."""


class Gate(RosterBolt, ColumnBolt):
    """Passes messages on only while some rule remembers, so that other streams pay for no ordering."""

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        return shared_fields(inputs)

    def transform(self, rows: Rows) -> Transformed:
        return Transformed(parents=None if self.roster.stateful else [])


class StatefulRules(RosterBolt, Operator):
    outputs = FIELDS
    ordered = True

    def prepare(self, context: Context) -> None:
        require_known_format(self.memory, "drop the stream and create it again")
        self._clocks = Clocks(context.time, context.clock)
        self._runners: dict[str, Runner] = {}
        self._tallies = Tallies()
        self._is_tidy = False
        super().prepare(context)

    def reconfigure(self, settings: Any) -> None:
        super().reconfigure(settings)
        self._tidy()

    def adopt(self, roster: Roster) -> None:
        super().adopt(roster)
        self.turn_seconds = _SECONDS_PER_RULE * len(roster.stateful)
        shelves = Shelves(self.memory)
        self._runners = {
            plan.tag: self._runners.get(plan.tag) or Runner(plan, self.memory, shelves, self._clocks)
            for plan in roster.stateful
        }
        self._tallies = self._tallies.carried_over(plan.spec for plan in roster.stateful)

    def details(self) -> dict[str, dict[str, Any]]:
        return self._tallies.details()

    def process(self, rows: Rows, lane: int) -> None:
        if not self._is_tidy:
            self._tidy()
        now = self.time()
        records, sheet = self.roster.reader.read(rows, now), Sheet(self._tallies, now)
        for runner in self._runners.values():
            outcome, windows = runner.process(records, lane)
            sheet.add_outcome(runner.plan.spec, records, outcome)
            sheet.add_windows(runner.plan.spec, windows)
        self._emit(sheet)

    def advance(self, sources: Sources) -> float | None:
        sheet = Sheet(self._tallies, self.time())
        for runner in self._runners.values():
            sheet.add_windows(runner.plan.spec, runner.advance(sources))
        self._emit(sheet)
        waits = [wait for runner in self._runners.values() if (wait := runner.wait) is not None]
        return None if sources.ended else min(waits, default=None)

    def _tidy(self) -> None:
        """Not in `prepare`: after a restart, newer settings than the constructor's come before any tuple."""
        for key in (stale := orphans(self.memory, self._runners.keys())):
            del self.memory.entries[key]
        self.memory.changed(stale)
        self._is_tidy = True

    def _emit(self, sheet: Sheet) -> None:
        """Its failures become dead letters here, since what it emits has lost its message's position."""
        rules, _, failures = sheet.columns
        for rule, failure, parent in zip(rules, failures, sheet.parents, strict=True):
            if failure:
                row = parent if "message" in failure else None
                self.reject({"rule": rule, "failure": failure}, BadRecord(failure["reason"]), row)
        if not all(failures):
            is_sound = [not failure for failure in failures]
            self.emit_columns([list(compress(column, is_sound)) for column in sheet.columns])
