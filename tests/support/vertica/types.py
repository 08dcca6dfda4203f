"""Column types. Where the manual lets Vertica round, cut or drop something without a word, so do these."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import ROUND_HALF_UP, Context, Decimal
from uuid import UUID

from tests.support.vertica.wire import SqlError

# Not UTC, so that a loader which leans on the session's zone is caught.
SERVER_ZONE = timezone(timedelta(hours=-5))


@dataclass(frozen=True)
class Type:
    name: str
    """As v_catalog.columns words it."""
    oid: int
    parse: Callable
    show: Callable = str
    max_bytes: int | None = None


def type_named(declared):
    name, _, arguments = declared.lower().partition("(")
    name = _SYNONYMS.get(name.strip(), name.strip())
    sizes = [int(size) for size in re.findall(r"\d+", arguments)]
    if name in _STRINGS:
        oid, default_size = _STRINGS[name]
        [size] = sizes or [default_size]
        parse, show = (str.encode, _octal) if "binary" in name else (str, str)
        return Type(f"{name}({size})", oid, parse, show, size)
    if name == "numeric":
        precision, scale = [*sizes, 0][:2] if sizes else (37, 15)
        return Type(f"numeric({precision},{scale})", 16, _numeric(precision, scale), "{:f}".format)
    if name in ("timestamp", "timestamptz"):
        zoned = name == "timestamptz"
        return Type(name + (f"({sizes[0]})" if sizes else ""), 12 + zoned, _timestamp(zoned, *sizes))
    if name not in _PLAIN:
        raise SqlError("42704", f'Type "{declared}" does not exist')
    return _PLAIN[name]


def _integer(text):
    number = int(text)
    if not -(2**63) <= number < 2**63:
        raise ValueError
    return None if number == -(2**63) else number


def _numeric(precision, scale):
    context = Context(prec=precision, rounding=ROUND_HALF_UP)

    def parse(text):
        number = Decimal(text).quantize(Decimal(1).scaleb(-scale), context=context)
        if number.is_nan():
            raise ValueError
        return number

    return parse


def _timestamp(zoned, digits=6):
    def parse(text):
        moment = datetime.fromisoformat(text)
        moment += timedelta(microseconds=round(moment.microsecond, digits - 6) - moment.microsecond)
        if zoned:
            return moment.replace(tzinfo=moment.tzinfo or SERVER_ZONE).astimezone(UTC)
        return moment.replace(tzinfo=None)

    return parse


def _interval(text):
    if not re.fullmatch(r"\d+ \d\d:\d\d:\d\d", text):
        raise ValueError
    return text


def _octal(data):
    return "".join(f"\\{byte:03o}" for byte in data)


_TRUTHS = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}
_SYNONYMS = {"integer": "int", "bigint": "int", "decimal": "numeric", "double precision": "float"}
_STRINGS = {
    "char": (8, 1),
    "varchar": (9, 80),
    "long varchar": (115, 1048576),
    "varbinary": (17, 80),
    "long varbinary": (116, 1048576),
}
_PLAIN = {
    "boolean": Type("boolean", 5, lambda text: _TRUTHS[text.lower()], lambda value: "ft"[value]),
    "int": Type("int", 6, _integer),
    "float": Type("float", 7, float),
    "date": Type("date", 10, lambda text: date.fromisoformat(text[:10])),
    "time": Type("time", 11, lambda text: time.fromisoformat(text).replace(tzinfo=None)),
    "interval": Type("interval", 14, _interval),
    "uuid": Type("uuid", 20, UUID),
}
