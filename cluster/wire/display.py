"""Tuples' values as JSON, for people to read."""

from math import isfinite
from typing import Any

from topology.api.secrets import redact


def displayable(value: Any) -> Any:
    match value:
        case None | bool():
            return value
        case int() if -(1 << 63) <= value < 1 << 64:
            return value
        case float() if isfinite(value):
            return value
        case bytes():
            return displayable(value.decode(errors="backslashreplace"))
        case dict():
            return {str(displayable(key)): displayable(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [displayable(item) for item in value]
        case _:
            return redact(str(value).encode(errors="backslashreplace").decode())
