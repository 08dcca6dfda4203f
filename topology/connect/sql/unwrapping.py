"""Rows that come as dicts in a lone field `row`, each with the keys that it likes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby, repeat
from typing import Any

from topology.api.errors import BadRecord, BadSetting
from topology.api.tuples import Column, Rows, Stream
from topology.connect.sql.database import Database
from topology.connect.sql.fed import FedColumns
from topology.connect.sql.matching import can_be_fed, fed_column, match_columns
from topology.connect.sql.tables import Load, Refusals, Role, TableColumn, TableName, fold

FIELD = "row"

Keys = tuple[Any, ...]
_Plan = tuple[tuple[TableColumn, ...], Keys]
"""Columns, and the key that feeds each."""
_ABSENT = object()
_REMEMBERED_KEYS = 4096


@dataclass(frozen=True)
class Wrapped:
    chosen: Mapping[str, str] | None
    """The key that feeds each column, if the user has said."""
    fed: FedColumns | None = None
    """For an upsert, if the user has not."""


Source = Mapping[str, str] | Wrapped
"""Where an input has each column's value: in a field, or in its dict."""


def source_of(stream: Stream, chosen: Mapping[str, str] | None, fed: FedColumns | None = None) -> Source:
    """`columns={"document": "row"}` asks for the dict itself."""
    if stream.fields == (FIELD,) and FIELD not in (chosen or {}).values():
        return Wrapped(chosen, fed)
    return chosen or {field: field for field in stream.fields}


def fields_in(source: Source) -> Mapping[str, str]:
    """As far as they are known before the first row."""
    return source.chosen or {} if isinstance(source, Wrapped) else source


def named_values(part: Rows, source: Source) -> Iterator[dict[Any, Any]]:
    """Each row's values by their columns. It is slow, and serves to print rows and to design a table."""
    fields = fields_in(source)
    for row in _as_dicts(part.columns[0]) if isinstance(source, Wrapped) else (it._asdict() for it in part):
        yield {column: row.get(field) for column, field in fields.items()} if fields else row


def keys_of(part: Rows, source: Source, key: Sequence[str]) -> Iterator[Any]:
    """Rows that feed other columns do not replace each other, so those are a part of the key."""
    fields = fields_in(source)
    if isinstance(source, Wrapped):
        wanted = {fold(fields.get(column, column)) for column in key}
        for row in _as_dicts(part.columns[0]):
            yield sorted((fold(str(name)), repr(row[name])) for name in row if fold(str(name)) in wanted)
    else:
        yield from zip(repeat(fold(",".join(sorted(fields)))), *(part.column(fields[it]) for it in key))


class Unwrapper:
    """An absent key is NULL, or else its column's default. An upsert spares columns that no dict names."""

    def __init__(
        self,
        database: Database,
        table: TableName,
        columns: Sequence[TableColumn],
        source: Wrapped,
        roles: Mapping[str, Role],
    ) -> None:
        chosen, self._fed = source.chosen, source.fed
        self._table = table
        self._fed_column = lru_cache(_REMEMBERED_KEYS)(partial(fed_column, table, columns))
        self._takes_every_key = not chosen
        self._keeps_order = bool(roles)
        if not chosen:
            spelled = {self._fed_column(name, name).name: name for name in roles}
            chosen = {spelled.get(it.name, it.name): it.name for it in columns if can_be_fed(it)}
        self._feeds = match_columns(database, table, columns, chosen, roles)
        self.columns = tuple(self._feeds)

    def loads(self, values: Column, places: range) -> tuple[list[Load], Refusals]:
        rows = _as_dicts(values)
        keys = list(map(tuple, rows))
        plans: dict[Keys, _Plan] = {}
        faults: dict[Keys, str] = {}
        distinct = dict.fromkeys(keys)
        if self._fed is not None:
            self._fed.add(self._named_by(distinct))
        for each in distinct:
            try:
                plans[each] = self._plan(each)
            except (BadRecord, BadSetting) as fault:
                faults[each] = f"The row cannot be stored: {fault}"
        if len(plans) == 1 and not faults:
            return [self._load(plans[keys[0]], rows, places)], {}
        refusals = {place: faults[each] for place, each in zip(places, keys, strict=True) if each in faults}
        loads = [
            self._load(plan, [rows[at] for at in group], [places[at] for at in group])
            for plan, group in self._groups(keys, plans)
        ]
        return loads, refusals

    def _groups(self, keys: Sequence[Keys], plans: Mapping[Keys, _Plan]) -> list[tuple[_Plan, list[int]]]:
        """Rows that one plan serves. In an upsert, no row may overtake another."""
        numbering: dict[_Plan, int] = {}  # A plan is slow to hash, so rows are grouped by its number.
        number_of = {each: numbering.setdefault(plan, len(numbering)) for each, plan in plans.items()}
        distinct = list(numbering)
        numbers = {at: number_of[each] for at, each in enumerate(keys) if each in number_of}
        if self._keeps_order:
            return [(distinct[number], list(run)) for number, run in groupby(numbers, numbers.__getitem__)]
        groups = defaultdict(list)
        for at, number in numbers.items():
            groups[number].append(at)
        return [(distinct[number], group) for number, group in groups.items()]

    def _plan(self, keys: Keys) -> _Plan:
        given = self._by_column(keys) if self._takes_every_key else {}
        plan = {}
        for column, usual in self._feeds.items():
            key = given.get(column.name, _ABSENT if usual in given.values() else usual)
            if key in keys or column.role or self._takes_null(column):
                plan[column] = key
        if not plan:
            raise BadRecord(f"it has no value for any column of {self._table}.")
        return tuple(plan), tuple(plan.values())

    def _takes_null(self, column: TableColumn) -> bool:
        """For an absent key. A column that is NOT NULL then refuses the row by name."""
        is_spared = self._fed is not None and column.nullable and column.name not in self._fed
        return not (column.has_default or is_spared)

    def _named_by(self, shapes: Iterable[Keys]) -> Iterator[str]:
        for keys in shapes:
            with suppress(BadRecord, BadSetting):  # Such a row is a dead letter.
                yield from self._by_column(keys)

    def _by_column(self, keys: Keys) -> dict[str, str]:
        given: dict[str, str] = {}
        for key in keys:
            if not isinstance(key, str):
                raise BadRecord(f"it has a key of the type {type(key).__name__}, which names no column.")
            name = self._fed_column(key, key).name
            if given.setdefault(name, key) != key:
                raise BadRecord(f"its keys {given[name]!r} and {key!r} both name the column {name!r}.")
        return given

    def _load(self, plan: _Plan, rows: Sequence[dict[Any, Any]], places: Sequence[int]) -> Load:
        columns, keys = plan
        return Load(self._table, columns, [list(map(dict.get, rows, repeat(key))) for key in keys], places)


def _as_dicts(values: Column) -> list[dict[Any, Any]]:
    """A value that is no dict is an ordinary field."""
    return [value if isinstance(value, dict) else {FIELD: value} for value in values]
