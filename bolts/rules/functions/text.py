"""Functions of text. Places count characters, from 0."""

import sys
from typing import Any

from bolts.rules.errors import show
from bolts.rules.functions.catalog import limited, scalar
from bolts.rules.functions.conversion import as_text
from topology.api.errors import BadRecord


@scalar(takes_null=True)
def concat(first: Any, *others: Any) -> str:
    parts, size = [], 0
    for value in (first, *others):
        parts.append(as_text(value))
        size = limited(size + len(parts[-1]))
    return "".join(parts)


@scalar(on_null=0)
def length(value: Any) -> int:
    return len(value if type(value) in (list, dict, bytes) else as_text(value))


@scalar()
def lower(text: str) -> str:
    return text.lower()


@scalar()
def upper(text: str) -> str:
    return text.upper()


@scalar()
def trim(text: str) -> str:
    return text.strip()


@scalar()
def ltrim(text: str) -> str:
    return text.lstrip()


@scalar()
def rtrim(text: str) -> str:
    return text.rstrip()


@scalar()
def lpad(text: str, spaces: int) -> str:
    return text.rjust(limited(len(text) + spaces))


@scalar()
def rpad(text: str, spaces: int) -> str:
    return text.ljust(limited(len(text) + spaces))


@scalar()
def substring(text: str, start: int, end: int = sys.maxsize) -> str:
    if not 0 <= start <= end:
        raise BadRecord(f"substring() takes a start of 0 or more that is not past its end, not {start}.")
    return text[start:end]


@scalar(on_null=-1)
def indexof(text: str, part: str) -> int:
    return text.find(part)


@scalar(on_null=False)
def startswith(text: str, part: str) -> bool:
    return text.startswith(part)


@scalar(on_null=False)
def endswith(text: str, part: str) -> bool:
    return text.endswith(part)


@scalar()
def split_value(text: str, separator: str, index: int) -> str:
    parts = text.split(separator) if separator else text
    if not -len(parts) <= index < len(parts):
        raise BadRecord(f"split_value() finds no part {index} in {show(text)}.")
    return parts[index]
