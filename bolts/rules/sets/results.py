"""Passes on the rules' rows, and makes dead letters of their failures.

A bolt that fails a message loses all its output for that message, so one that runs many rules cannot. It
sends each failure here as a tuple of its own. Replaying its dead letter then runs only the rule that failed.
"""

from typing import Any

from bolts.flatten import flatten
from bolts.rules.failures import blame
from bolts.rules.sets.roster import RosterBolt
from topology.api.columns import ColumnBolt, Transformed, apply_each
from topology.api.components import Contents
from topology.api.errors import BadRecord
from topology.api.tuples import DEFAULT_STREAM, Rows, Stream

Result = tuple[str, list[Any]]


class Results(RosterBolt, ColumnBolt):
    outputs = ["rule", "rows"]

    def transform(self, rows: Rows) -> Transformed:
        if not any(rows.column("failure")):
            return Transformed([rows.column(field) for field in self.outputs], contents=Contents.SENDABLE)
        groups, errors = apply_each(self._settle, list(zip(*rows.columns, strict=True)), [])
        results, parents = flatten(groups)
        return Transformed([[result[at] for result in results] for at in range(2)], parents, errors)

    def _settle(self, values: tuple[Any, ...]) -> list[Result]:
        """The rule, as it is now, tries a failure again. One that remembers takes no row out of turn."""
        rule, rows, failure = values
        if not failure:
            return [(rule, rows)]
        plans = [plan for plan in self.roster.stateless if rule in (None, plan.spec.id)]
        if not plans:
            raise BadRecord(failure["reason"])
        message = failure["message"]
        stream = Stream("replay", DEFAULT_STREAM, tuple(message))
        records = self.roster.reader.read(Rows(stream, [[value] for value in message.values()]), self.time())
        if records.errors:
            raise records.errors[0]
        wanted = range(len(records)) if rule is None else [failure["record"]]
        results: list[Result] = []
        for plan in plans:
            found, sources, errors = records.through(plan)
            for at in errors.keys() & wanted:
                raise blame(plan.spec.id, errors[at])
            results += [(plan.spec.id, [row]) for row, at in zip(found, sources, strict=True) if at in wanted]
        return results
