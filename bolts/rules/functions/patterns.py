"""Regular expressions and LIKE. Both run on RE2, whose time is linear in the text, so that none can hang."""

import re
from functools import lru_cache
from typing import Any

import re2

from bolts.rules.errors import show
from bolts.rules.functions.catalog import limited, scalar
from topology.api.errors import BadRecord

MAX_PATTERN = 1000
MAX_STEPS = 200_000_000
"""RE2's worst case for one search is the size of its program times the length of the text."""

_WILDCARD = re.compile(r"\\.|.", re.DOTALL)
_REFERENCE = re.compile(r"\$(?:\$|\{(\w+)\}|(\w+))")


@lru_cache(maxsize=512)
def regular_expression(pattern: str) -> Any:
    return _compiled(_short(pattern))


@lru_cache(maxsize=512)
def like_expression(pattern: str) -> Any:
    pieces = _WILDCARD.findall(_short(pattern))
    return _compiled("(?s)" + "".join({"%": ".*", "_": "."}.get(it) or re2.escape(it[-1]) for it in pieces))


def _short(pattern: str) -> str:
    if len(pattern) > MAX_PATTERN:
        raise BadRecord(f"a pattern has {len(pattern):,} characters, and the limit is {MAX_PATTERN:,}.")
    return pattern


def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 1 << 20
    try:
        # RE2 works on UTF-8. Given text, its wrapper would also count characters up to each match.
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        raise BadRecord(f"{pattern!r} is not a regular expression: {error.args[0].decode()}.") from None


def _affordable(expression: Any, text: str, searches: int = 1) -> None:
    if expression.programsize * len(text) * searches > MAX_STEPS:
        raise BadRecord(f"a text of {len(text):,} characters is too long for this pattern.")


def is_like(text: Any, pattern: Any) -> bool | None:
    for value in (text, pattern):
        if value is not None and type(value) is not str:
            raise BadRecord(f"LIKE takes text, not {show(value)}.")
    if text is None or pattern is None:
        return None
    _affordable(expression := like_expression(pattern), text)
    return expression.fullmatch(text.encode()) is not None


def _search(text: str, pattern: str) -> Any:
    _affordable(expression := regular_expression(pattern), text)
    return expression.search(text.encode())


@scalar(on_null=False)
def regexp_matches(text: str, pattern: str) -> bool:
    return _search(text, pattern) is not None


@scalar()
def regexp_substr(text: str, pattern: str) -> str:
    found = _search(text, pattern)
    return found[0].decode() if found else ""


@scalar()
def regexp_replace(text: str, pattern: str, replacement: str) -> str:
    """In the replacement, $1 and ${name} are groups."""
    expression, data = regular_expression(pattern), text.encode()
    pieces, size, end = [], 0, -1
    _affordable(expression, text)
    for searches, found in enumerate(expression.finditer(data), 1):
        start, stop = found.span()
        # As in Go, nothing is matched right after a match, or inside a character.
        if stop == end or (stop < len(data) and data[stop] & 0xC0 == 0x80):
            continue
        _affordable(expression, text, searches)
        pieces += [data[max(end, 0) : start], _expanded(replacement, found)]
        size, end = limited(size + len(pieces[-1])), stop
    return b"".join([*pieces, data[max(end, 0) :]]).decode()


def _expanded(replacement: str, found: Any) -> bytes:
    def group(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        if not name:
            return "$"
        try:
            text: str = (found[int(name) if name.isdecimal() else name.encode()] or b"").decode()
        except IndexError:
            return ""
        limited(len(text) * references)
        return text

    references = replacement.count("$")
    return _REFERENCE.sub(group, replacement).encode()
