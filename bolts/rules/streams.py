"""A stream's definition, from CREATE STREAM."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bolts.rules.errors import SqlError, placed_in
from bolts.rules.functions.times import time_reader
from bolts.rules.language import syntax, types
from bolts.rules.language.parsing import parse_stream_statement
from bolts.rules.language.syntax import Describe, Drop, Show
from bolts.rules.language.types import Type
from bolts.rules.schemas import Schema
from topology.api.errors import BadRecord, suggest

__all__ = ["Create", "Describe", "Drop", "Show", "StreamDefinition", "parse_statement", "parse_stream"]

MAX_DEPTH = 20

_OPTIONS = (
    *("CONF_KEY", "DATASOURCE", "DELIMITER", "EXTRA", "FORMAT", "KEY", "SCHEMAID", "SHARED"),
    *("STRICT_VALIDATION", "TEMP", "TIMESTAMP", "TIMESTAMP_FORMAT", "TYPE", "VERSION"),
)
_TRUTHS = ("true", "false")
_CHOICES = {
    "FORMAT": ("json", "binary", "delimited"),
    "DELIMITER": (*",;\t|: ",),
    "SHARED": _TRUTHS,
    "STRICT_VALIDATION": _TRUTHS,
    "TEMP": _TRUTHS,
}
_TIMES = (types.BIGINT, types.FLOAT, types.STRING, types.DATETIME)


@dataclass(frozen=True)
class StreamDefinition:
    name: str
    sql: str
    options: Mapping[str, str]
    """As written, with the keys in upper case."""
    schema: Schema | None = None

    @property
    def format(self) -> str:
        return self.options.get("FORMAT", "json").lower()

    @property
    def read_time(self) -> Callable[[Any], Any]:
        return time_reader(self.options.get("TIMESTAMP_FORMAT"))

    def describe_fields(self) -> list[dict[str, Any]]:
        return _described_fields(self.schema.columns if self.schema else {})


@dataclass(frozen=True)
class Create:
    stream: StreamDefinition


def parse_statement(sql: str) -> Create | Show | Describe | Drop:
    with placed_in(sql):
        statement = parse_stream_statement(sql)
        return Create(_define(statement, sql)) if isinstance(statement, syntax.CreateStream) else statement


def parse_stream(sql: str) -> StreamDefinition:
    statement = parse_statement(sql)
    if not isinstance(statement, Create):
        raise SqlError("Expected CREATE STREAM.", is_syntax=True)
    return statement.stream


def _define(statement: syntax.CreateStream, sql: str) -> StreamDefinition:
    stream = StreamDefinition(statement.name.name, sql, _options(statement.options))
    places = {key.name.upper(): value.at for key, value in statement.options}
    try:
        read_time = stream.read_time
    except BadRecord as error:
        raise SqlError(str(error), places["TIMESTAMP_FORMAT"]) from None
    columns = _fields(statement.columns, depth=0)
    _check_format(stream.format, list(columns.values()), places.get("FORMAT"))
    if not columns:
        return stream
    if (timestamp := stream.options.get("TIMESTAMP")) and columns.get(timestamp) not in _TIMES:
        hint = suggest(timestamp, [name for name, type in columns.items() if type in _TIMES])
        raise SqlError(f"no column named {timestamp!r} can hold a time. {hint}", places["TIMESTAMP"])
    is_strict = stream.options.get("STRICT_VALIDATION", "").lower() == "true"
    schema = Schema(columns, read_time, is_strict)
    return replace(stream, schema=replace(schema, defaults=_defaults(statement.columns, schema)))


def _options(written: Sequence[tuple[syntax.Name, syntax.Literal]]) -> dict[str, str]:
    options: dict[str, str] = {}
    for key, literal in written:
        name = key.name.upper()
        value = literal.value if isinstance(literal.value, str) else str(literal.value).lower()
        if name not in _OPTIONS:
            raise SqlError(f"a stream has no option {key.name!r}. {suggest(name, _OPTIONS)}", key.at)
        if name in options:
            raise SqlError(f"{name} is given twice.", key.at)
        if name in _CHOICES and value.lower() not in _CHOICES[name]:
            raise SqlError(f"{name} cannot be {value!r}. {suggest(value, _CHOICES[name])}", literal.at)
        options[name] = value
    return options


def _check_format(format: str, columns: Sequence[Type], at: int | None) -> None:
    if format == "binary" and columns not in ([], [types.BYTEA]):
        raise SqlError("a binary stream has one BYTEA column, or declares none.", at)
    if format == "delimited" and (not columns or any(it.name not in types.SCALARS for it in columns)):
        raise SqlError("a delimited stream declares its columns in order, with no ARRAY or STRUCT.", at)


def _fields(columns: Sequence[syntax.Column], depth: int) -> dict[str, Type]:
    fields: dict[str, Type] = {}
    for column in columns:
        if column.name.name in fields:
            raise SqlError(f"{column.name.name!r} is declared twice.", column.name.at)
        if column.default and depth:
            raise SqlError("a field of a STRUCT cannot have a DEFAULT.", column.default.at)
        fields[column.name.name] = _type(column.type, depth)
    return fields


def _type(declared: syntax.Declared, depth: int) -> Type:
    name, at = declared.name.name.lower(), declared.name.at
    if depth > MAX_DEPTH:
        raise SqlError(f"types are nested more than {MAX_DEPTH} deep.", at)
    if name == "array" and declared.item:
        return replace(types.ARRAY, item=_type(declared.item, depth + 1))
    if name == "struct" and declared.columns:
        return replace(types.STRUCT, fields=_fields(declared.columns, depth + 1))
    if name in ("array", "struct"):
        raise SqlError("write it as in ARRAY(FLOAT) or STRUCT(x FLOAT, y FLOAT).", at)
    if name not in types.SCALARS:
        known = [*map(str.upper, types.SCALARS), "ARRAY", "STRUCT"]
        raise SqlError(f"there is no type {declared.name.name!r}. {suggest(name, known)}", at)
    if declared.item or declared.columns:
        raise SqlError(f"{name.upper()} takes nothing in parentheses.", at)
    return types.SCALARS[name]


def _defaults(columns: Sequence[syntax.Column], schema: Schema) -> dict[str, Any]:
    defaults = {}
    for column in columns:
        if column.default:
            name = column.name.name
            try:
                defaults[name] = schema.typed(column.default.value, schema.columns[name], name)
            except BadRecord as error:
                raise SqlError(f"by this DEFAULT {error}", column.default.at) from None
    return defaults


def _described_fields(fields: Mapping[str, Type]) -> list[dict[str, Any]]:
    return [{"Name": name, "FieldType": _described(type)} for name, type in fields.items()]


def _described(type: Type) -> Any:
    if type.item:
        return {"Type": "array", "ElementType": _described(type.item)}
    return {"Type": "struct", "Fields": _described_fields(type.fields)} if type.fields else type.name
