"""What is known of a value before any message comes. Each type also has NULL."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any


@dataclass(frozen=True)
class Type:
    name: str
    example: Any
    """An operation that fails on this would fail on every message, so the rule is refused."""
    item: Type | None = None
    fields: Mapping[str, Type] | None = None

    def __str__(self) -> str:
        return self.name.upper()


ANY = Type("any", None)
NULL = Type("null", None)
BIGINT = Type("bigint", 1)
"""Divides toward zero. A whole number from a stream with no schema is ANY, and does not."""
FLOAT = Type("float", 1.0)
STRING = Type("string", "1")
BOOLEAN = Type("boolean", True)
DATETIME = Type("datetime", datetime(2000, 1, 1, tzinfo=UTC))
BYTEA = Type("bytea", b"")
ARRAY = Type("array", [], item=ANY)
STRUCT = Type("struct", {})

SCALARS = {each.name: each for each in (BIGINT, FLOAT, STRING, BOOLEAN, DATETIME, BYTEA)}


def common(types: Iterable[Type]) -> Type:
    """The type of a value that may have any of these."""
    first, *others = [each for each in types if each is not NULL] or [NULL]
    return first if all(other == first for other in others) else ANY
