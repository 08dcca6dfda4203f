"""Tables as a catalog describes them, and rows on their way into one."""

import string
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import Any, Self

from topology.api.tuples import Column
from topology.connect.sql.kinds import Kind

Refusals = dict[int, str]
"""Why rows cannot be stored, by their place in the batch."""

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold(name: str) -> str:
    """Databases ignore the case of ASCII letters in names, and of no others."""
    return name.translate(_ASCII_LOWER)


def quote(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names if name)


@dataclass(frozen=True)
class TableName:
    schema: str
    name: str
    catalog: str = ""

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def quoted(self) -> str:
        return quote(self.catalog, self.schema, self.name)


class Role(StrEnum):
    """What a column is to an upsert."""

    KEY = "key"
    VERSION = "version"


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
    role: Role | None = None

    @property
    def definition(self) -> str:
        return f"{quote(self.name)} {self.type}".rstrip()


@dataclass(frozen=True)
class Load:
    """Rows for one statement. Their values are fitted to the columns before a database gets them."""

    table: TableName
    columns: Sequence[TableColumn]
    values: Sequence[Column]
    """One list per column."""
    places: Sequence[int]
    """Where each row is in its batch."""

    @classmethod
    def empty(cls, table: TableName, columns: Sequence[TableColumn]) -> Self:
        return cls(table, columns, [[] for _ in columns], [])

    @classmethod
    def joined(cls, loads: Sequence[Self]) -> Self:
        """Of loads with the same columns. Extending a list copies a whole run at once."""
        if len(loads) == 1:
            return loads[0]
        runs = zip(*((*load.values, load.places) for load in loads), strict=True)
        lists: list[list[Any]] = [reduce(iadd, each, []) for each in runs]
        return replace(loads[0], values=lists[:-1], places=lists[-1])

    def __len__(self) -> int:
        return len(self.places)

    @property
    def column_list(self) -> str:
        return ", ".join(quote(column.name) for column in self.columns)

    @property
    def key(self) -> list[str]:
        return [column.name for column in self.columns if column.role is Role.KEY]

    @property
    def version(self) -> str | None:
        return next((column.name for column in self.columns if column.role is Role.VERSION), None)

    @property
    def replaced(self) -> list[str]:
        """The columns that an upsert sets in a row that is there already."""
        return [column.name for column in self.columns if column.role is not Role.KEY]

    @property
    def writes_every_row(self) -> bool:
        """Whether a lower count from the database means that it has skipped some."""
        return bool(self.replaced) and not self.version

    def newest(self) -> Self:
        """One row for each key: the first with the greatest version, or else the last."""
        if not self.key:
            return self
        keys = list(zip(*self._values_in(Role.KEY), strict=True))
        order: Sequence[int] = range(len(self))
        for versions in self._values_in(Role.VERSION):
            # Backwards and stable, so that the first of equal versions comes last.
            order = sorted(range(len(self) - 1, -1, -1), key=versions.__getitem__)
        winners: dict[tuple[Any, ...], int] = {keys[at]: at for at in order}
        return self if len(winners) == len(self) else self.only(sorted(winners.values()))

    def _values_in(self, role: Role) -> list[Column]:
        return [
            values for column, values in zip(self.columns, self.values, strict=True) if column.role is role
        ]

    def split(self, suspect: int | None = None) -> list[Self]:
        """Halves, in order. With a suspect's place: the rows before it, itself, and halves of the rest."""
        cuts = [len(self) // 2]
        if suspect is not None:
            at = self.places.index(suspect)
            cuts = [at, at + 1, (at + 1 + len(self)) // 2]
        return [self._span(start, end) for start, end in pairwise([0, *cuts, len(self)]) if start < end]

    def pieces(self, rows: int) -> Iterator[Self]:
        return (self._span(start, start + rows) for start in range(0, len(self), rows))

    def _span(self, start: int, end: int) -> Self:
        return replace(self, values=[it[start:end] for it in self.values], places=self.places[start:end])

    def without(self, places: Collection[int]) -> Self:
        return self.only([at for at, it in enumerate(self.places) if it not in places]) if places else self

    def only(self, positions: Sequence[int]) -> Self:
        *values, places = ([each[at] for at in positions] for each in (*self.values, self.places))
        return replace(self, values=values, places=places)
