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

    def nulls(self) -> list[tuple[bool, ...]]:
        """For each row, which of its cells are null."""
        return list(zip(*([it is None for it in column] for column in self.columns.values()), strict=True))


def rows_at(places: Sequence[int], columns: Mapping[str, Column]) -> dict[str, list[Any]]:
    return {name: list(map(column.__getitem__, places)) for name, column in columns.items()}
