"""From text to syntax, or to where it goes wrong."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from threading import Lock
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from bolts.rules.errors import SqlError
from bolts.rules.language.grammar import GRAMMAR
from bolts.rules.language.reductions import Reductions
from bolts.rules.language.syntax import CreateStream, Describe, Drop, Select, Show

MAX_LENGTH = 65_536

_BUILDING = Lock()
"""Building the parser takes a quarter of a second, and a worker's tasks all want it at once."""
_NOUNS = {"NAME": "a name", "NUMBER": "a value", "COMPARE": "an operator", "$END": "the end"}
_OPERATORS = {"EQUAL", "LPAR", "OR", "AND", "NOT", "LIKE", "BETWEEN", "IN", "IS", "FILTER", "OVER"}
_UNSUPPORTED = {
    "JOIN": "JOIN is not supported: a rule reads one stream.",
    "UNION": "UNION is not supported. Write a rule for each part.",
    "DISTINCT": "DISTINCT is not supported. Use GROUP BY, or deduplicate() in a window.",
    "TABLE": "tables are not supported, only streams.",
    "TABLES": "tables are not supported, only streams.",
}
_CAST_AS = re.compile(r"\bcast\s*\([^(),]*$", re.IGNORECASE)
_COMMA_BEFORE_FROM = re.compile(r",\s*from\s+$", re.IGNORECASE)


def parse_select(sql: str) -> Select:
    select: Select = _parse(sql, "rule")
    return select


def parse_stream_statement(sql: str) -> CreateStream | Show | Describe | Drop:
    statement: CreateStream | Show | Describe | Drop = _parse(sql, "statement")
    return statement


class _WholeWords(PostLex):
    """Where no name can stand, the lexer would otherwise read "android" as AND and "roid"."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def _parser() -> Lark:
    starts = ["rule", "statement"]
    return Lark(GRAMMAR, parser="lalr", start=starts, transformer=Reductions(), postlex=_WholeWords())


def _parse(sql: str, start: str) -> Any:
    if len(sql) > MAX_LENGTH:
        raise SqlError(f"The statement has {len(sql):,} characters, and the limit is {MAX_LENGTH:,}.")
    try:
        sql.encode()
        with _BUILDING:
            parser = _parser()
        return parser.parse(sql, start)
    except UnicodeEncodeError as error:
        raise SqlError("this is half of a surrogate pair, and no character.", error.start, True) from None
    except UnexpectedCharacters as error:
        raise SqlError(_stray(error.char), error.pos_in_stream, is_syntax=True) from None
    except UnexpectedToken as error:
        at = len(sql) if error.token.type == "$END" else error.token.start_pos
        raise SqlError(_unexpected(error.token, error.accepts, sql[:at], sql[at:]), at, True) from None


def _stray(character: str) -> str:
    if character in "\"'`":
        return f"this {character} is never closed."
    if character in "\u2018\u2019\u201c\u201d":
        return "this is a typographic quote. Write ' or \" instead."
    return f"the character {character!r} has no meaning here. A name that has it needs `backticks`."


def _unexpected(token: Token, accepted: Iterable[str], before: str, after: str) -> str:
    nearby = [*before.split()[-1:], *after.split(maxsplit=2)[:2]]
    for word in nearby:
        if refusal := _UNSUPPORTED.get(word.upper().rpartition("(")[2]):
            return refusal
    if token.upper() == "AS" and _CAST_AS.search(before[-200:]):
        return 'cast takes the type as text, as in cast(x, "bigint").'
    if _COMMA_BEFORE_FROM.search(before[-200:]):
        return "there is a comma before FROM. A column of that name needs `backticks`."
    expected = _in_words(sorted(accepted))
    found = "" if token.type == "$END" else f", not {token[:40]!r}"
    return f"expected {' or '.join(expected)}{found}.{_misspelt(nearby[:2], expected)}"


def _in_words(terminals: Sequence[str]) -> list[str]:
    if {"NUMBER", "NAME"} <= {*terminals}:
        return ["an expression"]
    words = [_NOUNS[name] for name in terminals if name in _NOUNS]
    for name in terminals:
        text = "" if name in _NOUNS else _parser().get_terminal(name).pattern.value
        is_operator = "COMPARE" in terminals and name in _OPERATORS
        if (text in {*"(),=]"} or text.isalpha()) and not is_operator:
            words.append(text if text.isalpha() else repr(text))
    return words


def _misspelt(words: Sequence[str], expected: Sequence[str]) -> str:
    """The slip may be a word back, as where WERE is taken for the stream's alias."""
    keywords = {*filter(str.isupper, expected), "AND", "OR", "BETWEEN", "LIKE"}
    for word in reversed(words):
        close = get_close_matches(word.upper(), sorted(keywords), n=1, cutoff=0.65)
        if close and close[0] != word.upper() and len(word) > 1:
            return f" Did you mean {close[0]} for {word!r}?"
    return ""
