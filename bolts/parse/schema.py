"""Reads a schema, such as {"id": str, "level": float | None}, and refuses what no parser could fill."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from bolts.parse import text, times
from topology.api.errors import GraphError

_SUPPORTED = "str, int, float, bool, datetime, date, Decimal, UUID, Any, list[X], dict[str, X] or X | None"
_WORD_BREAK = re.compile(r"(?<=[^\W_])[-_ ](?=[^\W\d_])")


@dataclass(frozen=True)
class Kind:
    """The type of a field, or of the items in one."""

    base: Any
    """A scalar type, `list`, `dict` or `Any`."""
    optional: bool = False
    item: Kind | None = None
    format: str | None = None
    """How a time is written: a `strptime` format or an epoch unit."""

    @property
    def is_scalar(self) -> bool:
        return self.base in text.PARSERS

    def from_text(self, written: str) -> Any:
        """A scalar from its text. A `ValueError` says what is wrong, in words that follow the value."""
        if self.base is str:
            return written
        written = written.strip()
        if self.optional and written.lower() in ("", "null"):
            return None
        parse: Callable[..., Any] = text.PARSERS[self.base]
        return parse(written, self.format) if self.format else parse(written)


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """The same for SensorID, sensorId and sensor_id, but not for _id and id."""
    return _WORD_BREAK.sub("", name.strip()).casefold()


def read_schema(schema: object) -> dict[str, Kind]:
    if not isinstance(schema, Mapping) or not schema or not all(isinstance(name, str) for name in schema):
        raise GraphError(
            f'A schema maps names to types, as in {{"id": str, "level": float}}, not {schema!r}.'
        )
    return {name: _kind_of(name, declared) for name, declared in schema.items()}


def _kind_of(field: str, declared: Any) -> Kind:
    base, arguments = get_origin(declared) or declared, get_args(declared)
    if isinstance(declared, str) and "%" in declared:
        return _time(field, datetime, declared)
    if base is Annotated and len(arguments) == 2 and arguments[0] in (datetime, date):
        return _time(field, *arguments)
    if base in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        (present,) = (each for each in arguments if each is not NoneType)
        return replace(_kind_of(field, present), optional=True)
    if (base is list and len(arguments) < 2) or (base is dict and arguments[:-1] in ((), (str,))):
        return Kind(base, item=_kind_of(field, arguments[-1] if arguments else Any))
    if base in (Any, *text.PARSERS):
        return Kind(base)
    slip = f'Name a nested field by its path, as in "{field}.inner".' if isinstance(declared, Mapping) else ""
    raise GraphError(f"The field {field!r} cannot have the type {declared!r}. {slip or f'Use {_SUPPORTED}.'}")


def _time(field: str, base: type, format: object) -> Kind:
    if not isinstance(format, str) or not times.is_format(format):
        raise GraphError(
            f"The field {field!r} has the time format {format!r}. Give a strptime format with a year, "
            f'such as "%d/%m/%Y %H:%M", or an epoch unit: {", ".join(map(repr, times.UNITS))}.'
        )
    return Kind(base, format=format)
