"""What each CQL type holds. Most are as in SQL, and here are the others."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from itertools import repeat
from typing import Any, NamedTuple

from topology.connect.cassandra.types import CqlType
from topology.connect.sql import kinds
from topology.connect.sql.kinds import Kind, Misfit
from topology.connect.sql.kinds.base import decoded
from topology.connect.sql.kinds.numbers import exact_number

UserTypes = Mapping[str, Mapping[str, CqlType]]
"""The members of each type that a keyspace defines."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BELOW_MILLISECONDS = re.compile(r"(?<=[.,]\d{3})\d+")


class Timestamp(Kind):
    """Cassandra has no finer type, so what is below a millisecond is cut off rather than refused."""

    def fit(self, value: Any) -> datetime:
        if isinstance(value := decoded(value), int):
            # A count of seconds, taken for milliseconds, would be stored as January 1970.
            if not 10**11 <= value < 10**14:
                raise Misfit("is not a count of milliseconds that falls after 1973")
            return EPOCH + timedelta(milliseconds=value)
        if isinstance(value, str):
            value = _BELOW_MILLISECONDS.sub("", value)
        return kinds.Timestamp(zoned=True).fit(value)

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        return values if of_type is datetime else None


class Ascii(Kind):
    def fit(self, value: Any) -> str:
        if not (text := kinds.Text().fit(value)).isascii():
            raise Misfit("is not ASCII")
        return text


class Inet(Kind):
    def fit(self, value: Any) -> str:
        try:
            return str(ip_address(kinds.Text().fit(value)))
        except ValueError:
            raise Misfit("is not an IP address") from None


class TimeUuid(Kind):
    def fit(self, value: Any) -> Any:
        if (uuid := kinds.Uuid().fit(value)).version != 1:
            raise Misfit("is not a UUID of version 1")
        return uuid


class Varint(Kind):
    def fit(self, value: Any) -> int:
        number = exact_number(value)
        if number != number.to_integral_value() or number.adjusted() >= 4300:
            raise Misfit("is not a whole number of up to 4,300 digits")
        return int(number)


class Span(NamedTuple):
    """What the driver reads of a duration. All three must have one sign."""

    months: int
    days: int
    nanoseconds: int


class Duration(Kind):
    def fit(self, value: Any) -> Span:
        if not isinstance(value, timedelta):
            raise Misfit("is not a timedelta")
        sign, length = -1 if value.days < 0 else 1, abs(value)
        return Span(0, sign * length.days, sign * (length.seconds * 10**9 + length.microseconds * 1000))


@dataclass(frozen=True)
class Items(Kind):
    """A list, a set or a vector."""

    item: Kind
    count: int = 0

    def fit(self, value: Any) -> tuple[Any, ...]:
        items = _sequence(value, self.count)
        return tuple(map(_fit_item, repeat(self.item), items))


@dataclass(frozen=True)
class Entries(Kind):
    key: Kind
    item: Kind

    def fit(self, value: Any) -> dict[Any, Any]:
        if not isinstance(value, dict):
            raise Misfit("is not a dict")
        entries = {_fit_item(self.key, key): _fit_item(self.item, item) for key, item in value.items()}
        if len(entries) < len(value):
            raise Misfit("has two keys that would be stored as one")
        return entries


@dataclass(frozen=True)
class Members(Kind):
    """A tuple, or with `names` a user-defined type, which also takes a dict."""

    members: tuple[Kind, ...]
    names: tuple[str, ...] = ()

    def fit(self, value: Any) -> tuple[Any, ...]:
        if self.names and isinstance(value, dict):
            if unknown := [key for key in value if key not in self.names]:
                raise Misfit(f"has the key {unknown[0]!r}, which the type lacks")
            value = list(map(value.get, self.names))
        pairs = zip(self.members, _sequence(value, len(self.members)), strict=True)
        return tuple(None if item is None else _fit_item(kind, item) for kind, item in pairs)


_SCALARS: dict[str, Kind] = {
    "text": kinds.Text(),
    "ascii": Ascii(),
    "blob": kinds.Binary(),
    "boolean": kinds.Boolean(),
    "inet": Inet(),
    "uuid": kinds.Uuid(),
    "timeuuid": TimeUuid(),
    "tinyint": kinds.Integer.of_bits(8),
    "smallint": kinds.Integer.of_bits(16),
    "int": kinds.Integer.of_bits(32),
    "bigint": kinds.Integer.of_bits(64),
    "varint": Varint(),
    "float": kinds.Float32(),
    "double": kinds.Float(),
    "decimal": kinds.AnyNumeric(),
    "timestamp": Timestamp(),
    "date": kinds.Date(),
    "time": kinds.Time(),
    "duration": Duration(),
}


def kind_of(type: CqlType, user_types: UserTypes) -> Kind:
    members = user_types.get(type.name, {})
    items = tuple(kind_of(item, user_types) for item in type.items or members.values())
    if not items:
        return _SCALARS[type.name]
    if members or type.name == "tuple":
        return Members(items, tuple(members))
    return Entries(*items) if type.name == "map" else Items(items[0], type.dimension)


def _sequence(value: Any, count: int) -> Any:
    if not isinstance(value, list | tuple | set | frozenset):
        raise Misfit("is not a list")
    if count and len(value) != count:
        raise Misfit(f"has {len(value)} items, not {count}")
    return value


def _fit_item(kind: Kind, item: Any) -> Any:
    if item is None:
        raise Misfit("has a null item, which a collection cannot hold")
    try:
        return kind.fit(item)
    except Misfit as error:
        raise Misfit(f"has an item that {error}") from None
