"""DuckDB's casts round and wrap as they please, so values reach it in Arrow types that need no such cast."""

import re
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from topology.api.tuples import Column
from topology.connect.sql import kinds
from topology.connect.sql.kinds.numbers import MAX_INTEGER
from topology.connect.sql.tables import Load


@dataclass(frozen=True)
class Choice(kinds.Kind):
    labels: frozenset[str]

    def fit(self, value: Any) -> str:
        if (text := kinds.Text().fit(value)) not in self.labels:
            raise kinds.Misfit("is not one of the labels")
        return text


@dataclass(frozen=True)
class Interval(kinds.Kind):
    def fit(self, value: Any) -> timedelta:
        if not isinstance(value, timedelta) or abs(value) > timedelta(microseconds=MAX_INTEGER):
            raise kinds.Misfit("is not a timedelta within 292,000 years")
        return value


_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
_KINDS: dict[str, kinds.Kind] = {
    **{name: kinds.Integer.of_bits(bits) for name, bits in _BITS.items()},
    **{f"U{name}": kinds.Integer.of_bits(bits, signed=False) for name, bits in _BITS.items()},
    "DOUBLE": kinds.Float(),
    "FLOAT": kinds.Float32(),
    "BOOLEAN": kinds.Boolean(),
    "VARCHAR": kinds.Text(),
    "BLOB": kinds.Binary(),
    "UUID": kinds.Uuid(),
    "JSON": kinds.Json(),
    "DATE": kinds.Date(),
    "TIME": kinds.Time(),
    "INTERVAL": Interval(),
    "TIMESTAMP_S": kinds.Timestamp(digits=0),
    "TIMESTAMP_MS": kinds.Timestamp(digits=3),
    "TIMESTAMP": kinds.Timestamp(),
    "TIMESTAMP_NS": kinds.Timestamp(),
    "TIMESTAMP WITH TIME ZONE": kinds.Timestamp(zoned=True),
}
_ARROW_TYPES = {
    kinds.Float: pa.float64(),
    kinds.Float32: pa.float64(),
    kinds.Boolean: pa.bool_(),
    kinds.Binary: pa.binary(),
    kinds.Date: pa.date32(),
    kinds.Time: pa.time64("us"),
    Interval: pa.duration("us"),
}


def kind_of(type: str) -> kinds.Kind:
    if found := re.fullmatch(r"(.*)\[\d*\]", type, re.DOTALL):
        return kinds.array_of(kind_of(found[1]))
    if found := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", type):
        return kinds.Numeric(int(found[1]), int(found[2]))
    if type.startswith("ENUM("):
        return Choice(frozenset(it.replace("''", "'") for it in re.findall(r"'((?:[^']|'')*)'", type)))
    return _KINDS.get(type, kinds.Unsupported())


def arrow_table(load: Load, *, with_places: bool = False) -> pa.Table:
    """Its columns are c0, c1 and so on."""
    arrays = [_array(column.kind, values) for column, values in zip(load.columns, load.values, strict=True)]
    if with_places:
        arrays.insert(0, pa.array(load.places, pa.int64()))
    return pa.table(arrays, names=[f"c{at}" for at in range(len(arrays))])


def _array(kind: kinds.Kind, values: Column) -> pa.Array:
    match kind:
        case kinds.Integer() if kind.highest <= MAX_INTEGER:
            return pa.array(values, pa.int64())
        case kinds.Integer() | kinds.Uuid():
            return pa.array([None if value is None else str(value) for value in values], pa.string())
        case kinds.Numeric():
            return pa.array(values, pa.decimal128(kind.precision, kind.scale))
        case kinds.Timestamp():
            return _timestamps(values, pa.timestamp("us", "UTC" if kind.zoned else None))
        case kinds.Array():
            items = _array(kind.item, [item for value in values for item in value or ()])
            offsets = pa.array(accumulate((len(value or ()) for value in values), initial=0), pa.int32())
            nulls = pa.array([it is None for it in values], pa.bool_())
            return pa.ListArray.from_arrays(offsets, items, mask=nulls)
        case _:
            return pa.array(values, _ARROW_TYPES.get(type(kind), pa.string()))


def _timestamps(values: Column, type: pa.DataType) -> pa.Array:
    """Arrow parses the text of a JSON encoder in less time than it takes to convert datetime objects."""
    if not values or not all(values):
        return pa.array(values, type)
    text = msgspec.json.encode(values)[2:-2]
    return pc.split_pattern(pa.array([text], pa.string()), '","').flatten().cast(type)
