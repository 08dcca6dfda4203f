"""The records in some messages, and what rules read of them. Each column is made once for all rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bolts.parse.schema import fold
from bolts.rules.language.compiler import Plan
from bolts.rules.language.program import Input, Origin, Outcome, Read
from bolts.rules.language.vectors import Subject, Vector
from bolts.rules.running.slots import Slots
from bolts.windows.groups import pick
from topology.api.columns import Transformed
from topology.api.tuples import Column, Rows

PAYLOAD = "value"

_WORTH_SIFTING = 48
"""Fewer records take less time in a rule's loop than a sieve needs to start."""


class Records:
    """A message may hold any number of them. They are dicts, or with `slots` its structs."""

    def __init__(self, messages: Rows, parsed: Transformed, now: int, slots: Slots | None = None) -> None:
        [records] = parsed.columns or [[]]
        parents = np.arange(len(records)) if parsed.parents is None else np.asarray(parsed.parents)
        if parsed.errors:
            kept = np.flatnonzero(~np.isin(parents, list(parsed.errors)))
            records, parents = [records[at] for at in kept.tolist()], parents[kept]
        self.messages = messages
        self.parents = parents
        """Each record's message."""
        self.errors = parsed.errors
        """Why messages could not be read."""
        self._records: Sequence[Any] = records
        self._slots = slots
        self._now = now
        self._columns: dict[Input, Column] = {}
        self._vectors: dict[Subject, Vector] = {}

    def __len__(self) -> int:
        return len(self._records)

    def record(self, at: int) -> dict[str, Any]:
        return self._as_dicts([self._records[at]])[0]

    def place(self, at: int) -> int:
        """Which record of its message it is."""
        return at - int(self.parents.searchsorted(self.parents[at]))

    def has_siblings(self, at: int) -> bool:
        return bool(self.place(at) or (at + 1 < len(self) and self.place(at + 1)))

    def read(self, input: Input) -> Column:
        if input not in self._columns:
            self._columns[input] = self._extract(input)
        return self._columns[input]

    def only(self, places: Sequence[int]) -> Read:
        def read(input: Input) -> Column:
            if input.origin is Origin.RECORD:
                return self._as_dicts(pick(self._records, places))
            return pick(self.read(input), places)

        return self.read if places == range(len(self)) else read

    def through(self, plan: Plan) -> Outcome:
        """Runs a rule that remembers nothing."""
        sieve = plan.sieve if len(self) >= _WORTH_SIFTING else None
        places = sieve.passing(self.vector) if sieve else range(len(self))
        return plan.loop.run(self.only(places), places)

    def vector(self, subject: Subject) -> Vector:
        if subject not in self._vectors:
            self._vectors[subject] = self._new_vector(subject)
        return self._vectors[subject]

    def _new_vector(self, subject: Subject) -> Vector:
        if subject.steps:
            return self.vector(subject._replace(steps=subject.steps[:-1])).after(*subject.steps[-1])
        name, records = subject.column, self._records
        column = self._slots.column(records, name) if self._slots else [it.get(name) for it in records]
        return Vector.of(column, subject.is_text)

    def _as_dicts(self, records: Sequence[Any]) -> Sequence[dict[str, Any]]:
        return self._slots.as_dicts(records) if self._slots else records

    def _extract(self, input: Input) -> Column:
        match input.origin:
            case Origin.NOW:
                return [self._now] * len(self)
            case Origin.META:
                return list(map(self._metadata(input.name).__getitem__, self.parents.tolist()))
        return self._as_dicts(self._records)

    def _metadata(self, name: object) -> Column:
        """One field of each message, or with no name a dict of all."""
        fields = dict(zip(self.messages.stream.fields, self.messages.columns, strict=True))
        del fields[PAYLOAD]
        if name is None:
            return [{key: column[at] for key, column in fields.items()} for at in range(len(self.messages))]
        alike = (column for key, column in fields.items() if fold(key) == fold(name))
        return next(alike, [None] * len(self.messages))
