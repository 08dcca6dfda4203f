"""Gathers what many rules give, and keeps their counters."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import repeat
from typing import Any

from bolts.rules.failures import blame, describe_group
from bolts.rules.language.program import Outcome
from bolts.rules.running.grouping import Window
from bolts.rules.running.records import Records
from bolts.rules.settings import RuleSpec
from topology.api.secrets import redact

FIELDS = ("rule", "rows", "failure")
"""A tuple has rows or a failure: its `reason`, and the `message` and `record` or else the `group`."""


@dataclass
class Tally:
    """A rule's counters, since it or its worker last started."""

    received: int = 0
    emitted: int = 0
    failed: int = 0
    last_error: str | None = None
    last_error_time: int = 0

    def note(self, error: Exception, now: float) -> None:
        self.failed += 1
        self.last_error, self.last_error_time = redact(str(error)), int(now * 1000)


class Tallies(dict[RuleSpec, Tally]):
    def carried_over(self, specs: Iterable[RuleSpec]) -> Tallies:
        """A new mapping, so that another thread can go on reading this one."""
        return Tallies({spec: self.get(spec) or Tally() for spec in specs})

    def details(self) -> dict[str, dict[str, Any]]:
        return {spec.id: asdict(tally) for spec, tally in self.items()}


class Sheet:
    def __init__(self, tallies: Tallies, now: float) -> None:
        self._tallies, self._now = tallies, now
        self._rules: list[str | None] = []
        self._rows: list[Any] = []
        self._failures: list[Any] = []
        self.columns = [self._rules, self._rows, self._failures]
        self.parents: list[int] = []
        """The message that each tuple came from, if it is not a window's."""

    def add_unread(self, records: Records) -> None:
        """Each is one failure of the stream, however many rules would have read it."""
        for at, error in records.errors.items():
            self._add(None, None, {"reason": str(error), "message": _message(records, at)}, at)

    def add_outcome(self, spec: RuleSpec, records: Records, outcome: Outcome) -> None:
        rows, sources, errors = outcome
        tally = self._tallies[spec]
        tally.received += len(records) + len(records.errors)
        if rows:
            tally.emitted += len(rows)
            self._rules += repeat(spec.id, len(rows))
            self._rows += [[row] for row in rows]
            self._failures += repeat(None, len(rows))
            self.parents += records.parents[sources].tolist()
        for at, error in records.errors.items():
            self._note(spec, error, at)
        for at, error in errors.items():
            parent = int(records.parents[at])
            self._fail(
                spec, error, {"message": _message(records, parent), "record": records.place(at)}, parent
            )

    def add_windows(self, spec: RuleSpec, windows: Sequence[Window]) -> None:
        for window in windows:
            if window.rows is not None:
                self._tallies[spec].emitted += len(window.rows)
                self._add(spec.id, window.rows, None)
            for group, error in window.failures:
                self._fail(spec, error, {"group": describe_group(window, group)})

    def _fail(self, spec: RuleSpec, error: Exception, evidence: dict[str, Any], parent: int = 0) -> None:
        blamed = blame(spec.id, error)
        self._note(spec, blamed, parent)
        self._add(spec.id, None, {"reason": str(blamed), **evidence}, parent)

    def _note(self, spec: RuleSpec, error: Exception, parent: int) -> None:
        tally = self._tallies[spec]
        tally.note(error, self._now)
        if spec.options.send_error:
            self._add(spec.id, [{"error": tally.last_error}], None, parent)

    def _add(self, rule: str | None, rows: Any, failure: Any, parent: int = 0) -> None:
        self._rules.append(rule)
        self._rows.append(rows)
        self._failures.append(failure)
        self.parents.append(parent)


def _message(records: Records, at: int) -> dict[str, Any]:
    messages = records.messages
    return {field: column[at] for field, column in zip(messages.stream.fields, messages.columns, strict=True)}
