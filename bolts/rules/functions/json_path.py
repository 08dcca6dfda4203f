"""JSONPath without unions, descent and patterns, so that a query visits each value at most once a step."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from bolts.rules.language.operators import COMPARISONS
from topology.api.errors import BadRecord

MAX_LENGTH = 500

_GRAMMAR = r"""
start: "$" step*
?step: single | ("." "*" | "[" "*" "]") -> every
    | "[" [INDEX] ":" [INDEX] "]" -> span
    | "[" "?" (any_of | "(" any_of ")") "]" -> only
single: "." KEY -> key | "[" TEXT "]" -> quoted_key | "[" INDEX "]" -> index
any_of: all_of ("||" all_of)*
all_of: test ("&&" test)*
test: "@" place [COMPARE value]
place: single*
value: NUMBER | TEXT | TRUTH
KEY: /[\w-]+/
INDEX: /-?[0-9]+/
NUMBER: /-?[0-9]+(\.[0-9]+)?/
TEXT: /"[^"]*"|'[^']*'/
TRUTH: "true" | "false"
COMPARE: /[=!<>]=|<|>/
%ignore " "
"""

Step = Callable[[Any], Sequence[Any]]
Test = Callable[[Any], bool]


class Path:
    def __init__(self, steps: Sequence[Step], is_single: bool) -> None:
        self._steps = steps
        self.is_single = is_single
        """Whether it names one place, rather than a list of them."""

    def find(self, value: Any) -> list[Any]:
        found = [value]
        for step in self._steps:
            found = [child for parent in found for child in step(parent)]
        return found


def parse_path(text: str) -> Path:
    if len(text) > MAX_LENGTH:
        raise BadRecord(f"a JSON path has at most {MAX_LENGTH} characters.")
    try:
        path: Path = _parser().parse(text)  # type: ignore[assignment]
    except UnexpectedInput as error:
        raise BadRecord(
            f"this JSON path goes wrong at character {error.column}. "
            "It has $, .key, ['key'], [0], [1:3], [*] and filters such as [? @.age > 60]."
        ) from None
    return path


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Steps())


def _children(value: Any) -> Sequence[Any]:
    return list(value.values()) if type(value) is dict else value if type(value) is list else []


class _Single:
    def __init__(self, kind: type[Any], key: str | int) -> None:
        self._kind, self._key = kind, key

    def __call__(self, value: Any) -> Sequence[Any]:
        with suppress(LookupError):
            return [value[self._key]] if type(value) is self._kind else []
        return []


@v_args(inline=True)
class _Steps(Transformer[Token, Any]):
    def start(self, *steps: Step) -> Path:
        return Path(steps, all(isinstance(step, _Single) for step in steps))

    place = start

    def key(self, name: Token) -> Step:
        return _Single(dict, str(name))

    def quoted_key(self, name: Token) -> Step:
        return _Single(dict, name[1:-1])

    def index(self, index: Token) -> Step:
        return _Single(list, int(index))

    def every(self) -> Step:
        return _children

    def span(self, *ends: Token | None) -> Step:
        span = slice(*(None if end is None else int(end) for end in ends))
        return lambda value: value[span] if type(value) is list else []

    def only(self, test: Test) -> Step:
        return lambda value: list(filter(test, _children(value)))

    def any_of(self, *tests: Test) -> Test:
        return lambda value: any(test(value) for test in tests)

    def all_of(self, *tests: Test) -> Test:
        return lambda value: all(test(value) for test in tests)

    def value(self, token: Token) -> Any:
        if token.type == "NUMBER":
            return float(token) if "." in token else int(token)
        return token[1:-1] if token.type == "TEXT" else token == "true"

    def test(self, place: Path, symbol: Token | None, other: Any) -> Test:
        def holds(value: Any) -> bool:
            found = place.find(value)
            with suppress(BadRecord):
                return bool(found and (not symbol or COMPARISONS[symbol.replace("==", "=")](found[0], other)))
            return False

        return holds
