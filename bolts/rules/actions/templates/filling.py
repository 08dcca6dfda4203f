"""Joins a template's pieces, so that a message's text stays text wherever it lands."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

import msgspec

from bolts.rules.actions.templates.template import Template
from bolts.rules.actions.templates.values import Verbatim, to_json, to_text
from bolts.sinks.http_target import escape as escape_segment
from topology.api.errors import BadRecord
from topology.connect.settings import expand

_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_LETTER = re.compile("[a-zA-Z]")


def fill_body(template: Template, dot: Any) -> str:
    """As JSON if the author's own text has that shape, in the branches taken and in `printf` too."""
    pieces = template.pieces(dot)
    written = "".join([it for it in pieces if isinstance(it, Verbatim)]).strip()
    is_wrapped = len(written) > 1 and written[0] + written[-1] in ("{}", "[]", '""')
    if is_wrapped and ('"' in written or not _LETTER.search(written)):
        return _joined_as_json(pieces)
    return "".join(map(to_text, pieces))


def fill_text(template: Template, dot: Any, escape: Callable[[str], str]) -> str:
    return "".join(it if isinstance(it, Verbatim) else escape(to_text(it)) for it in template.pieces(dot))


def fill_address(template: Template, dot: Any, escape: Callable[[str], str] = str) -> str:
    """For a topic, a key or a header. `${NAME}` is filled in only where the author wrote it."""
    return "".join([_in_address(template, piece, escape) for piece in template.pieces(dot)])


def fill_path(template: Template, dot: Any) -> str:
    """For a URL's path and query. Only in the path could an empty value, or dots, lead somewhere else."""
    text = ""
    for piece in template.pieces(dot):
        text += _in_address(template, piece, partial(quote, safe="") if "?" in text else escape_segment)
    return text


def _in_address(template: Template, piece: Any, escape: Callable[[str], str]) -> str:
    if piece is None:
        raise BadRecord(f"{template.name} names a field that this result does not have.")
    try:
        return expand(piece) if isinstance(piece, Verbatim) else escape(to_text(piece))
    except ValueError as error:
        raise BadRecord(f"a value does not fit in {template.name}: {error}.") from None


def _joined_as_json(pieces: list[Any]) -> str:
    """Between quotes a value is escaped. Elsewhere it is one whole JSON value, so it can add no other."""
    texts, is_quoted = [], False
    for piece in pieces:
        if isinstance(piece, Verbatim):
            texts.append(str(piece))
            is_quoted ^= _has_odd_quotes(piece)
        elif is_quoted:
            texts.append(to_json(to_text(piece)).decode()[1:-1])
        else:
            texts.append(piece if isinstance(piece, str) and _is_json(piece) else to_json(piece).decode())
    return "".join(texts)


@lru_cache(4096)
def _has_odd_quotes(text: str) -> bool:
    return _ESCAPE_OR_QUOTE.findall(text).count('"') % 2 == 1


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except ValueError, RecursionError, msgspec.DecodeError:
        return False
    return True
