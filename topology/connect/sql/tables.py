"""Tables as a catalog describes them, and rows on their way into one."""

import string
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from topology.api.tuples import Column
from topology.connect.sql.kinds import Kind

Refusals = dict[int, str]
"""Why rows cannot be stored, by their place in the batch."""

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold(name: str) -> str:
    """Databases ignore the case of ASCII letters in names, and of no others."""
    return name.translate(_ASCII_LOWER)


def quote(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


@dataclass(frozen=True)
class TableName:
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def quoted(self) -> str:
        return quote(self.schema, self.name)


@dataclass(frozen=True)
class TableColumn:
    name: str
    type: str
    """As the database words it."""
    kind: Kind
    nullable: bool = True
    has_default: bool = False
    generated: bool = False
    """Only the database may fill it."""


@dataclass(frozen=True)
class Load:
    """Rows for one statement, with values that fit their columns."""

    table: TableName
    columns: Sequence[TableColumn]
    values: Sequence[Column]
    """One list per column."""
    places: Sequence[int]
    """Where each row is in its batch."""

    def __len__(self) -> int:
        return len(self.places)

    @property
    def column_list(self) -> str:
        return ", ".join(quote(column.name) for column in self.columns)

    def split(self, suspect: int | None = None) -> list[Self]:
        """Halves, in order. With a suspect's place: the rows before it, itself, and halves of the rest."""
        cuts = [len(self) // 2]
        if suspect is not None:
            at = self.places.index(suspect)
            cuts = [at, at + 1, (at + 1 + len(self)) // 2]
        spans = [slice(start, end) for start, end in pairwise([0, *cuts, len(self)]) if start < end]
        return [
            replace(self, values=[it[span] for it in self.values], places=self.places[span]) for span in spans
        ]

    def without(self, places: Collection[int]) -> Self:
        return self.only([at for at, it in enumerate(self.places) if it not in places]) if places else self

    def only(self, positions: Sequence[int]) -> Self:
        *values, places = ([each[at] for at in positions] for each in (*self.values, self.places))
        return replace(self, values=values, places=places)
