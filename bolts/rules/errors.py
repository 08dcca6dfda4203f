"""What is wrong with a statement, and what is wrong with a message."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from topology.api.errors import BadRecord, GraphError

_KINDS: dict[type, str] = {int: "number", float: "number", str: "text", list: "array", dict: "object"}
_SHOWN = 40


class SqlError(GraphError):
    """A statement is refused. `at` is the offset of the fault in its text."""

    def __init__(self, cause: str, at: int | None = None, is_syntax: bool = False) -> None:
        super().__init__(cause)
        self.at = at
        self.is_syntax = is_syntax


class Mismatch(BadRecord):
    """Two values cannot be compared, though neither is wrong by itself."""


@contextmanager
def placed_in(sql: str) -> Iterator[None]:
    """Adds the line and the column to a `SqlError`."""
    try:
        yield
    except SqlError as error:
        if error.at is None:
            raise
        line, column = sql.count("\n", 0, error.at) + 1, error.at - sql.rfind("\n", 0, error.at)
        rest = sql[error.at :].partition("\n")[0].rstrip()
        near = f"near {rest[:_SHOWN]!r}" if rest else "at the end"
        raise SqlError(f"Line {line}, column {column}, {near}: {error}", None, error.is_syntax) from None


def show(value: object) -> str:
    """A value for a message, as in "the text 'hot'"."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return f"the time {value.isoformat()}"
    return f"the {_KINDS.get(type(value), 'value')} {reprlib.repr(value)}"
