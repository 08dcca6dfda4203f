"""The rows that one batch has for one table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bolts.tables.spec import TableSpec
from topology.api.tuples import Column


@dataclass
class Lot:
    spec: TableSpec
    places: Sequence[int]
    """Where each row's message is in the batch."""
    columns: Mapping[str, Column]

    def without(self, places: Collection[int]) -> Lot:
        if not places:
            return self
        kept = [at for at, place in enumerate(self.places) if place not in places]
        return Lot(self.spec, [self.places[at] for at in kept], rows_at(kept, self.columns))

    def keys(self) -> list[tuple[Any, ...]]:
        return list(zip(*(self.columns[name] for name in self.spec.key), strict=True))

    def filled(self) -> list[list[str]]:
        """For each row, the columns beside its key that are not null."""
        others = [(name, column) for name, column in self.columns.items() if name not in self.spec.key]
        return [[name for name, column in others if column[at] is not None] for at in range(len(self.places))]

    def blanked(self, cells: Mapping[int, Collection[str]]) -> Lot:
        """With nulls in these columns, by place."""
        if not cells:
            return self
        blanks = [cells.get(place, ()) for place in self.places]
        columns = {
            name: [None if name in blank else value for blank, value in zip(blanks, column, strict=True)]
            for name, column in self.columns.items()
        }
        return Lot(self.spec, self.places, columns)


def rows_at(places: Sequence[int], columns: Mapping[str, Column]) -> dict[str, list[Any]]:
    return {name: list(map(column.__getitem__, places)) for name, column in columns.items()}
