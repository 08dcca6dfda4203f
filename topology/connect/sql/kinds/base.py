"""What all kinds of column share."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec


class Misfit(ValueError):
    """A column would not hold a value as it is. The message completes a sentence about the value."""


class Kind:
    def fit(self, value: Any) -> Any:
        """The value, which is not None, as the column will hold it. Raises `Misfit`."""
        raise NotImplementedError

    def takes_unchanged(self, values: Sequence[Any]) -> bool:
        """The fastest path, which spares a pass over the values' types. False if unsure, or for a None."""
        return False

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        """The fast path: `fit` for values of one type, with no Python code run per value.

        None, or a `ValueError`, has them fitted one by one.
        """
        return None


@dataclass(frozen=True)
class Unsupported(Kind):
    """The database rounds such a column by rules that are not checked here, so no field may feed it."""


def conform(values: Sequence[Any], list_type: Any) -> bool:
    """Checks types and bounds in one pass of C code."""
    try:
        msgspec.convert(values, list_type, builtin_types=(datetime, bytes))
    except msgspec.ValidationError, UnicodeError:
        return False
    return True


def decoded(value: Any) -> Any:
    """Bytes as text, which is how brokers deliver it. Other values are left alone."""
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError as error:
        raise Misfit(f"is not UTF-8 (at byte {error.start})") from None
