"""Reads a table's spec from its JSON, and refuses a wrong one by the key at fault."""

import re
import reprlib
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from bolts.tables.paths import Path
from topology.api.errors import GraphError, suggest
from topology.connect.cassandra.types import CqlType, parse_type

MOST_TABLES = 200
MOST_COLUMNS = 500
_LONGEST_TEXT = 1000
_LONGEST_NAME = 48
_LONGEST_COLUMN_NAME = 63
_TYPES_OF_RECEIVED = ("timestamp", "date", "bigint", "text")


class SpecError(GraphError):
    """A spec is wrong, or clashes with its table. The message starts with the key at fault."""


class Source(StrEnum):
    RECEIVED = "Received"
    DEVICE_ID = "DeviceId"
    MESSAGE_ID = "MessageId"
    MESSAGE_TYPE = "MessageType"
    CONTENT_TYPE = "ContentType"
    CONTENT = "Content"
    PROPERTIES = "Properties"
    NONE = "None"


class Key(StrEnum):
    PARTITION = "Partition"
    CLUSTERING = "Clustering"
    NONE = "None"


@dataclass(frozen=True)
class ColumnSpec:
    name: str
    type: CqlType
    source: Source
    path: Path | None
    key: Key


@dataclass(frozen=True)
class TableSpec:
    keyspace: str
    table: str
    columns: tuple[ColumnSpec, ...]
    message_type: str | None
    device_id: str | None
    posted: Mapping[str, Any] = field(compare=False, repr=False)

    @property
    def name(self) -> str:
        return f"{self.keyspace}.{self.table}"

    def names_in(self, *keys: Key) -> tuple[str, ...]:
        return tuple(column.name for key in keys for column in self.columns if column.key is key)

    @property
    def key(self) -> tuple[str, ...]:
        return self.names_in(Key.PARTITION, Key.CLUSTERING)

    def as_json(self) -> dict[str, Any]:
        return deepcopy(dict(self.posted))


class _Object:
    """A JSON object that knows where it is in the spec."""

    def __init__(self, value: object, place: str, keys: Collection[str]) -> None:
        if not isinstance(value, Mapping):
            raise SpecError(f"{place or 'A spec'} must be an object, not {reprlib.repr(value)}.")
        self._prefix = f"{place}." if place else ""
        self.members = value
        for key in value:
            if key not in keys:
                raise self.fault(str(key)[:100], f"there is no such key. {suggest(str(key)[:100], keys)}")

    def fault(self, key: str, reason: object) -> SpecError:
        return SpecError(f"{self._prefix}{key}: {reason}")

    def optional(self, key: str) -> str | None:
        value = self.members.get(key)
        if value is not None and (not isinstance(value, str) or len(value) > _LONGEST_TEXT):
            raise self.fault(
                key, f"it must be quoted text of up to 1,000 characters, not {reprlib.repr(value)}."
            )
        return value

    def required(self, key: str) -> str:
        if not (text := (self.optional(key) or "").strip()):
            raise self.fault(key, "it is missing.")
        return text

    def choice[Choice: (Source, Key)](
        self, key: str, choices: type[Choice], default: Choice | None = None
    ) -> Choice:
        text = (self.optional(key) or default) if default else self.required(key)
        if text not in list(choices):
            raise self.fault(key, f"it cannot be {text!r}. {suggest(text, map(str, choices))}")
        return choices(text)


def table_name(keyspace: str, table: str) -> str:
    """What `TableSpec.name` is for a spec with these two."""
    return f"{_cleaned(keyspace)}.{_cleaned(table)}"


def read_specs(given: object) -> dict[str, TableSpec]:
    """By their names."""
    if not isinstance(given, list | tuple) or len(given) > MOST_TABLES:
        raise SpecError(f"The tables must be a list of up to {MOST_TABLES} specs, not {reprlib.repr(given)}.")
    specs: dict[str, TableSpec] = {}
    for at, each in enumerate(given):
        spec = read_spec(each, f"tables[{at}]")
        if specs.setdefault(spec.name, spec) is not spec:
            raise SpecError(f"tables[{at}].table: an earlier spec is for {spec.name} too.")
    return specs


def read_spec(given: object, place: str = "") -> TableSpec:
    spec = _Object(given, place, ("keyspace", "table", "contentType", "filters", "columns"))
    prefix = f"{place}." if place else ""
    keyspace, table = _name(spec, "keyspace"), _name(spec, "table")
    if keyspace == "system" or keyspace.startswith("system_"):
        raise spec.fault("keyspace", f"{keyspace!r} is kept for Cassandra itself.")
    wanted = spec.members.get("filters")
    filters = _Object({} if wanted is None else wanted, f"{prefix}filters", ("messageType", "deviceId"))
    listed = spec.members.get("columns")
    if not isinstance(listed, list | tuple) or not 0 < len(listed) <= MOST_COLUMNS:
        raise spec.fault("columns", f"it must be a list of 1 to {MOST_COLUMNS} columns.")
    columns = tuple(_column(each, f"{prefix}columns[{at}]") for at, each in enumerate(listed))
    _check_together(spec, columns)
    message_type, device_id = filters.optional("messageType"), filters.optional("deviceId")
    return TableSpec(keyspace, table, columns, message_type, device_id, deepcopy(spec.members))


def _cleaned(name: str) -> str:
    return re.sub("^(?=[0-9])|[^A-Za-z0-9]", "_", name.strip()).lower()


def _name(spec: _Object, key: str) -> str:
    name = _cleaned(spec.required(key))
    if not name.strip("_") or len(name) > _LONGEST_NAME:
        raise spec.fault(key, f"it needs an ASCII letter or digit, and at most {_LONGEST_NAME} characters.")
    return name


def _column(given: object, place: str) -> ColumnSpec:
    column = _Object(given, place, ("name", "type", "source", "sourcePath", "key"))
    name = column.required("name").lower()
    if not re.fullmatch(r"\w+", name) or len(name.encode()) > _LONGEST_COLUMN_NAME:
        raise column.fault(
            "name", f"it must be up to {_LONGEST_COLUMN_NAME} letters, digits and underscores."
        )
    source, key = column.choice("source", Source), column.choice("key", Key, Key.NONE)
    written_type, written_path = column.optional("type") or "text", column.optional("sourcePath")
    try:
        type = parse_type(written_type)
    except ValueError as error:
        raise column.fault("type", error) from None
    try:
        path = Path.parse(written_path) if written_path else None
    except ValueError as error:
        raise column.fault("sourcePath", error) from None
    if path and source not in (Source.CONTENT, Source.PROPERTIES):
        raise column.fault("sourcePath", f"only Content and Properties have parts, and {source} does not.")
    if source is Source.RECEIVED and type.name not in _TYPES_OF_RECEIVED:
        raise column.fault("type", f"Received is a time, so it fits {', '.join(_TYPES_OF_RECEIVED)}.")
    if key is not Key.NONE and source is Source.NONE:
        raise column.fault("key", "the source None is always null, which a key cannot be.")
    if key is not Key.NONE and not type.can_be_a_key:
        raise column.fault("type", "a key cannot be a duration, or a collection that is not frozen.")
    return ColumnSpec(name, type, source, path, key)


def _check_together(spec: _Object, columns: Sequence[ColumnSpec]) -> None:
    is_json = re.fullmatch(r"(\w+/(\S+\+)?)?json( *;.*)?", (spec.optional("contentType") or "").strip(), re.I)
    names = [column.name for column in columns]
    for at, column in enumerate(columns):
        if names.index(column.name) < at:
            raise spec.fault(f"columns[{at}].name", f"an earlier column is {column.name!r} too, case apart.")
        if column.path and column.source is Source.CONTENT and not is_json:
            raise spec.fault("contentType", f'it must be "json", since {column.name!r} has a sourcePath.')
    if not any(column.key is Key.PARTITION for column in columns):
        raise spec.fault("columns", 'at least one needs "key": "Partition".')
