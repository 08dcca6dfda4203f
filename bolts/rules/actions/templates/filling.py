"""Joins a template's pieces, so that a message's text stays text wherever it lands."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from bolts.rules.actions.templates.template import Template
from bolts.rules.actions.templates.values import Verbatim, to_json, to_text
from topology.api.errors import BadRecord
from topology.connect.settings import expand

_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)


def writes_json(template: Template) -> bool:
    """Whether the author's own text has the shape of JSON."""
    text = "".join(template.literals).strip()
    is_wrapped = len(text) > 1 and text[0] + text[-1] in ("{}", "[]", '""')
    return is_wrapped and ('"' in text or not re.search("[a-zA-Z]", text))


def fill_json(template: Template, dot: Any) -> str:
    """Between quotes a value is escaped. Elsewhere it is one whole JSON value, so it can add no other."""
    texts, is_quoted = [], False
    for piece in template.pieces(dot):
        if isinstance(piece, Verbatim):
            texts.append(str(piece))
            is_quoted ^= _has_odd_quotes(piece)
        elif is_quoted:
            texts.append(to_json(to_text(piece)).decode()[1:-1])
        else:
            texts.append(piece if isinstance(piece, str) and _is_json(piece) else to_json(piece).decode())
    return "".join(texts)


def fill_text(template: Template, dot: Any, escape: Callable[[str], str] = str) -> str:
    return "".join(it if isinstance(it, Verbatim) else escape(to_text(it)) for it in template.pieces(dot))


def fill_address(template: Template, dot: Any, escape: Callable[[str], str] = str) -> str:
    """For a topic, a URL or a header. `${NAME}` is filled in only where the author wrote it."""
    texts = []
    for piece in template.pieces(dot):
        if piece is None:
            raise BadRecord(f"{template.name} names a field that this result does not have.")
        try:
            texts.append(expand(piece) if isinstance(piece, Verbatim) else escape(to_text(piece)))
        except ValueError as error:
            raise BadRecord(f"a value does not fit in {template.name}: {error}.") from None
    return "".join(texts)


@lru_cache(4096)
def _has_odd_quotes(text: str) -> bool:
    return _ESCAPE_OR_QUOTE.findall(text).count('"') % 2 == 1


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return False
    return True
