"""Holds a message to its stream's columns."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypedDict

from bolts.rules.errors import show
from bolts.rules.functions.conversion import from_base64
from bolts.rules.language import types
from bolts.rules.language.types import Type
from topology.api.errors import BadRecord


@dataclass(frozen=True)
class Schema:
    columns: Mapping[str, Type]
    read_time: Callable[[Any], Any]
    is_strict: bool
    """Whether a missing column takes its default, or else fails the message."""
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def conform(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The declared columns, each with its type."""
        typed = self._typed_fields(record, self.columns, "")
        if self.is_strict:
            typed = {**self.defaults, **typed}
            for name in self.columns:
                if name not in typed:
                    raise BadRecord(f"the column {name!r} is missing, and has no DEFAULT.")
        return typed

    def typed(self, value: Any, declared: Type, path: str) -> Any:
        kind = type(value)
        if declared.item and kind is list:
            return [self.typed(item, declared.item, f"{path}[{at}]") for at, item in enumerate(value)]
        if declared.fields and kind is dict:
            return self._typed_fields(value, declared.fields, f"{path}.")
        if value is None or kind is type(declared.example):
            return value
        with suppress(BadRecord, OverflowError):
            if declared == types.DATETIME:
                return self.read_time(value)
            if declared == types.FLOAT and kind is int:
                return float(value)
            if declared == types.BIGINT and kind is float and value.is_integer():
                return int(value)
            if declared == types.BYTEA and kind is str:
                return from_base64(value)
        raise BadRecord(f"the column {path!r} holds {show(value)}, which is not a {declared}.")

    def _typed_fields(
        self, record: Mapping[str, Any], fields: Mapping[str, Type], path: str
    ) -> dict[str, Any]:
        return {
            name: self.typed(value, fields[name], path + name)
            for name, value in record.items()
            if name in fields
        }


def record_type(columns: Mapping[str, Type], *, is_strict: bool = False) -> Any:
    """A type with which msgspec gives what `Schema.conform` would or else fails, if there is such a type."""
    try:
        return _typed_dict(columns, total=is_strict)
    except LookupError:
        return None


def _typed_dict(fields: Mapping[str, Type], *, total: bool) -> Any:
    if not all(map(str.isascii, fields)):
        raise LookupError("msgspec can miss such a key")
    members = {name: _native(declared) | None for name, declared in fields.items()}
    return TypedDict("Record", members, total=total)  # type: ignore[operator]


def _native(declared: Type) -> Any:
    if declared == types.DATETIME:
        raise LookupError("msgspec reads fewer forms of a time")
    if declared == types.ANY:
        return Any
    if declared.item:
        return list.__class_getitem__(_native(declared.item) | None)
    return _typed_dict(declared.fields, total=False) if declared.fields else type(declared.example)
