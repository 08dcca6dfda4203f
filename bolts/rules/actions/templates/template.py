"""A whole template: text, values, and the blocks if, with and range."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from bolts.rules.actions.templates.pipelines import Pipeline, Variables, compile_pipeline
from bolts.rules.actions.templates.values import Formatted, Verbatim
from topology.api.errors import BadRecord, BadSetting

MAX_CHARACTERS = 65_536
MAX_PIECES = 1_000_000

ACTION = re.compile(r"""\{\{((?:\s*-?\s*/\*.*?\*/)?(?:"(?:[^"\\]|\\.)*+"|`[^`]*`|[^"`{])*?)\}\}""", re.DOTALL)
_KEYWORD = re.compile(r"(?:(if|with|range|else|end)\b)?\s*(.*)", re.DOTALL)
_DECLARATION = re.compile(r"(?:(\$\w+)\s*,\s*)?(\$\w+)\s*:=\s*(.*)", re.DOTALL)

_Step = Callable[[Variables], Iterable[Any]]


class Template:
    def __init__(self, name: str, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise BadSetting(f"{name} is over the limit of {MAX_CHARACTERS:,} characters.")
        self.name = name
        self._parts = deque(_trimmed(ACTION.split(text)))
        self.literals = [it for it in self._parts if isinstance(it, Verbatim)]
        self.is_fixed = len(self._parts) == 1
        self._action = ""
        try:
            if any("{{" in literal for literal in self.literals):
                raise BadSetting("it has a {{ that is not closed, or has a stray quote or brace in it.")
            self._run, ending = self._block({"$"})
            if ending:
                raise BadSetting("it has no if, with or range before it.")
        except (BadSetting, RecursionError) as error:
            reason = error if isinstance(error, BadSetting) else "it is nested too deeply."
            place = f", at {{{{{self._action[:100]}}}}}" if self._action else ""
            raise BadSetting(f"{name}{place}: {reason}") from None

    def pieces(self, dot: Any) -> list[Any]:
        """The author's text as `Verbatim`, and values as they are."""
        try:
            pieces = list(islice(self._run({".": dot, "$": dot}), MAX_PIECES + 1))
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise BadRecord(f"{self.name} does not fit this result: {error}") from None
        except RecursionError:
            raise BadRecord(f"{self.name} is nested too deeply for this result.") from None
        if len(pieces) > MAX_PIECES:
            raise BadRecord(f"{self.name} takes over {MAX_PIECES:,} steps for this result.")
        return pieces

    def _block(self, declared: set[str]) -> tuple[_Step, str]:
        """Reads up to an else or an end, and returns that too."""
        steps: list[_Step] = []
        while self._parts:
            if isinstance(part := self._parts.popleft(), Verbatim):
                steps.append(_text(part))
                continue
            self._action = part
            keyword, rest = _split_keyword(part)
            if keyword in ("else", "end"):
                return _sequence(steps), part
            if keyword:
                steps.append(self._branch(keyword, rest, set(declared)))
            elif found := _DECLARATION.fullmatch(rest):
                steps.append(_assignment(found[2], compile_pipeline(found[3], declared)))
                declared.add(found[2])
            elif not rest.startswith("/*"):
                steps.append(_output(compile_pipeline(rest, declared)))
        return _sequence(steps), ""

    def _branch(self, keyword: str, text: str, declared: set[str]) -> _Step:
        opening, found = self._action, _DECLARATION.fullmatch(text)
        key_name, value_name, text = found.groups("") if found else ("", "", text)
        subject = compile_pipeline(text, declared)
        body, ending = self._block(declared | {key_name, value_name})
        otherwise, (closer, rest) = _sequence([]), _split_keyword(ending)
        if closer == "else" and rest.startswith("if"):
            otherwise, closer = self._branch(*_split_keyword(rest), declared), "end"
        elif closer == "else" and not rest:
            otherwise, closer = self._block(declared)
        if closer != "end":
            self._action = opening
            raise BadSetting("it needs an {{end}}, with at most one {{else}} before that.")

        def run(variables: Variables) -> Iterator[Any]:
            if not (value := subject(variables)):
                yield from otherwise(dict(variables))
                return
            for key, item in _items(value) if keyword == "range" else [(None, value)]:
                dot = variables["."] if keyword == "if" else item
                yield from body(variables | {".": dot, key_name: key, value_name: item})

        return run


def _trimmed(parts: list[str]) -> Iterator[str]:
    """Text and actions in turn. A dash beside the braces takes the space on that side away."""
    for at, part in enumerate(parts):
        if at % 2:
            yield re.sub(r"^-\s|\s-$", "", part).strip()
            continue
        if at and re.search(r"\s-$", parts[at - 1]):
            part = part.lstrip()
        if at + 1 < len(parts) and re.match(r"-\s", parts[at + 1]):
            part = part.rstrip()
        yield Verbatim(part)


def _split_keyword(action: str) -> tuple[str, str]:
    found = _KEYWORD.fullmatch(action)
    assert found
    return found[1] or "", found[2]


def _items(value: Any) -> Iterable[tuple[Any, Any]]:
    if not isinstance(value, list | dict):
        raise TypeError("range needs an array or an object")
    return enumerate(value) if isinstance(value, list) else sorted(value.items())


def _sequence(steps: list[_Step]) -> _Step:
    return lambda variables: (piece for step in steps for piece in step(variables))


def _text(text: Verbatim) -> _Step:
    return lambda variables: [text]


def _output(pipeline: Pipeline) -> _Step:
    return lambda variables: it.pieces if isinstance(it := pipeline(variables), Formatted) else [it]


def _assignment(name: str, pipeline: Pipeline) -> _Step:
    def assign(variables: Variables) -> list[Any]:
        variables[name] = pipeline(variables)
        return []

    return assign
