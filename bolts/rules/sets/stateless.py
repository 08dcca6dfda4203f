"""Runs the rules that remember nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bolts.rules.running.reader import require_payloads
from bolts.rules.sets.roster import Roster, RosterBolt
from bolts.rules.sets.sheet import FIELDS, Sheet, Tallies
from topology.api.columns import ColumnBolt, Transformed
from topology.api.components import Contents, Outputs
from topology.api.tuples import Rows, Stream
from topology.engine.table import select

_SECONDS_PER_RULE = 1e-4
"""Of a turn. It is many times what a rule costs for each batch, however small, so that batches can grow."""
_TRIES_PER_TURN = 300_000
"""Of a rule on a message. It bounds the rows in memory when all rules start to pass at once."""


class StatelessRules(RosterBolt, ColumnBolt):
    """It also answers for the messages that cannot be read, and for the rules that cannot run."""

    _tallies = Tallies()

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        require_payloads(inputs)
        return FIELDS

    def adopt(self, roster: Roster) -> None:
        super().adopt(roster)
        self.turn_seconds = _SECONDS_PER_RULE * len(roster.stateless)
        self.turn_rows = _TRIES_PER_TURN // max(len(roster.stateless), 1)
        self._tallies = self._tallies.carried_over(
            [*(plan.spec for plan in roster.stateless), *roster.broken]
        )
        for spec, error in roster.broken.items():
            self._tallies[spec].note(error, self.time())

    def details(self) -> dict[str, dict[str, Any]]:
        return self._tallies.details()

    def transform(self, rows: Rows) -> Transformed:
        if not self.roster.plans:
            return Transformed(parents=[])
        now = self.time()
        records, sheet = self.roster.reader.read(rows, now), Sheet(self._tallies, now)
        sheet.add_unread(records)
        for plan in self.roster.stateless:
            sheet.add_outcome(plan.spec, records, records.through(plan))
        parents = np.array(sheet.parents, np.int64)
        order = parents.argsort(kind="stable")
        return Transformed(select(sheet.columns, order), parents[order], contents=Contents.SENDABLE)
