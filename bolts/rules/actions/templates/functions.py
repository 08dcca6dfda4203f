"""The functions that a template may call: Go's own, and the commonest of sprig's."""

import operator
import re
from base64 import b64encode
from collections.abc import Callable
from functools import reduce
from typing import Any

from bolts.rules.actions.templates.values import Formatted, Verbatim, to_json, to_text

_VERB = re.compile(r"(%[-+ 0]?\d{0,3}(?:\.\d{1,2})?[a-z%])")


def member(value: Any, name: str) -> Any:
    if isinstance(value, list) and value:  # A result that is sent whole, whose rows may well agree.
        first, *others = (member(row, name) for row in value)
        if any(other != first for other in others):
            raise ValueError(f"the rows differ in {name!r}, so use sendSingle, range or index")
        return first
    if value is not None and not isinstance(value, dict):
        raise ValueError(f"{to_text(value)[:50]!r} has no field {name!r}")
    return None if value is None else value.get(name)


def _index(value: Any, *keys: Any) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else value[int(key)]
    return value


def _printf(pattern: str, *values: Any) -> Formatted:
    parts, left = _VERB.split(pattern), list(values)
    if len([verb for verb in parts[1::2] if verb != "%%"]) != len(values):
        raise ValueError(f"printf has {len(values)} value(s) for {pattern!r}")
    as_given = Verbatim if isinstance(pattern, Verbatim) else str
    pieces = [
        as_given(part) if at % 2 == 0 else as_given("%") if part == "%%" else _format(part, left.pop(0))
        for at, part in enumerate(parts)
    ]
    text = Formatted("".join(pieces))
    text.pieces = pieces
    return text


def _format(verb: str, value: Any) -> str:
    if verb[-1] in "vstq":
        return f"{verb[:-1]}s" % (to_json(value).decode() if verb[-1] == "q" else to_text(value))
    return str(verb % (int(value) if verb[-1] in "dxo" else value))


def _base64(value: Any) -> str:
    return b64encode(value if isinstance(value, bytes) else to_text(value).encode()).decode()


def _json(value: Any) -> str:
    return to_json(value).decode()


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "json": _json,
    "toJson": _json,
    "base64": _base64,
    "b64enc": _base64,
    "index": _index,
    "printf": _printf,
    "len": lambda value: len(value),
    "eq": lambda value, other, *more: value in (other, *more),
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "not": operator.not_,
    "and": lambda first, *more: reduce(lambda left, right: left and right, more, first),
    "or": lambda first, *more: reduce(lambda left, right: left or right, more, first),
    "default": lambda fallback, value: value or fallback,
    "add": lambda *numbers: sum(map(int, numbers)),
    "sub": lambda left, right: int(left) - int(right),
    "mul": lambda first, *more: reduce(operator.mul, map(int, more), int(first)),
    "int": lambda value: int(value),
    "toString": to_text,
    "quote": lambda value: _json(to_text(value)),
    "upper": lambda text: text.upper(),
    "lower": lambda text: text.lower(),
    "trim": lambda text: text.strip(),
    "join": lambda separator, values: str(separator).join(map(to_text, values)),
}
