"""Tables as a catalog describes them, and rows on their way into one."""

import string
from collections.abc import Collection, Sequence
from dataclasses import dataclass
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

    def halves(self) -> tuple[Self, Self]:
        middle = len(self) // 2
        first, second = (
            type(self)(self.table, self.columns, [each[half] for each in self.values], self.places[half])
            for half in (slice(middle), slice(middle, None))
        )
        return first, second

    def without(self, places: Collection[int]) -> Self:
        if not places:
            return self
        kept = [at for at, place in enumerate(self.places) if place not in places]
        *values, kept_places = ([each[at] for at in kept] for each in (*self.values, self.places))
        return type(self)(self.table, self.columns, values, kept_places)
