"""Columns of JSON and of lists."""

import json
from dataclasses import dataclass
from typing import Any, NoReturn

from topology.connect.sql.kinds.base import Kind, Misfit, Unsupported
from topology.connect.sql.kinds.strings import Text, json_text


@dataclass(frozen=True)
class Json(Kind):
    """Text and bytes are JSON already, as a broker's payload is. Other values are written as JSON."""

    keeps_repeated_keys: bool = True

    def fit(self, value: Any) -> str:
        text = Text().fit(value if isinstance(value, str | bytes) else json_text(value))
        try:
            (_LENIENT if self.keeps_repeated_keys else _STRICT).decode(text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise Misfit(f"is not JSON: {error}") from None
        return text


@dataclass(frozen=True)
class Array(Kind):
    item: Kind

    def fit(self, value: Any) -> list[Any]:
        if not isinstance(value, list | tuple):
            raise Misfit("is not a list")
        try:
            return [None if each is None else self.item.fit(each) for each in value]
        except Misfit as error:
            raise Misfit(f"has an item that {error}") from None


def array_of(item: Kind) -> Kind:
    return item if isinstance(item, Unsupported) else Array(item)


def _refuse_constant(name: str) -> NoReturn:
    raise Misfit(f"is not JSON, which has no {name}")


def _require_distinct_keys(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise Misfit("has a key twice, and would keep only its last value")


_LENIENT = json.JSONDecoder(parse_int=str, parse_constant=_refuse_constant)
_STRICT = json.JSONDecoder(
    parse_int=str, parse_constant=_refuse_constant, object_pairs_hook=_require_distinct_keys
)
