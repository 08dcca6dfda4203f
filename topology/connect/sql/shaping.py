"""Turns a batch into loads: says which values go to which column, and looks at none of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from topology.api.tuples import Batch, Stream
from topology.connect.sql.database import Database
from topology.connect.sql.matching import match_columns
from topology.connect.sql.tables import Load, Refusals, Role, TableColumn, TableName
from topology.connect.sql.unwrapping import Source, Unwrapper, Wrapped


class Shaper:
    """It is made for one reading of a table's columns, and raises `BadSetting` if they will not do."""

    def __init__(
        self,
        database: Database,
        table: TableName,
        sources: Mapping[Stream, Source],
        roles: Mapping[str, Role],
    ) -> None:
        self.table = table
        self.columns = columns = database.columns(table)
        self._keeps_order = bool(roles)
        self._feeds: dict[Stream, dict[TableColumn, str]] = {}
        self._unwrappers: dict[Stream, Unwrapper] = {}
        for stream, source in sources.items():
            if isinstance(source, Wrapped):
                self._unwrappers[stream] = Unwrapper(database, table, columns, source, roles)
            else:
                self._feeds[stream] = match_columns(database, table, columns, source, roles)

    def usual_shapes(self) -> list[tuple[TableColumn, ...]]:
        return [*map(tuple, self._feeds.values()), *(it.columns for it in self._unwrappers.values())]

    def loads(self, batch: Batch) -> tuple[list[Load], Refusals]:
        """As few loads as can be, and the rows that were left out of them."""
        runs: list[Load] = []
        refusals: Refusals = {}
        places = range(0)
        for part in batch.parts:
            places = range(places.stop, places.stop + len(part))
            if feeds := self._feeds.get(part.stream):
                runs.append(
                    Load(self.table, tuple(feeds), [part.column(it) for it in feeds.values()], places)
                )
            else:
                loads, strays = self._unwrappers[part.stream].loads(part.columns[0], places)
                runs += loads
                refusals |= strays
        if self._keeps_order:
            return [Load.joined(list(alike)) for _, alike in groupby(runs, attrgetter("columns"))], refusals
        by_shape: defaultdict[Sequence[TableColumn], list[Load]] = defaultdict(list)
        for run in runs:
            by_shape[run.columns].append(run)
        return list(map(Load.joined, by_shape.values())), refusals
