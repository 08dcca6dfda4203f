"""Builds a function that runs over a batch. No text from a rule is ever part of its code.

The code is put together from the fixed templates in this package, with names that are counted out here.
Column names, literals and patterns reach it as the values of those names.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import count
from typing import Any, LiteralString, NamedTuple

from topology.api.columns import Errors
from topology.api.tuples import Column

Hole = ast.AST | Sequence[ast.AST]

_LOOP = """
def loop(rows, keep, credit, fail, states):
    for VARIABLES in rows:
        try:
            BODY
        except Exception as error:
            fail(at, error)
"""


class Origin(IntEnum):
    RECORD = auto()
    COLUMN = auto()
    META = auto()
    NOW = auto()
    CARRIED = auto()
    """What a window kept of a group's first row."""
    AGGREGATE = auto()
    START = auto()
    END = auto()


class Input(NamedTuple):
    origin: Origin
    name: str | int | None = None


Read = Callable[[Input], Column]
States = dict[tuple[Any, ...], Any]
"""Those of the analytic functions. It must give None for a key that it lacks."""


class Outcome(NamedTuple):
    results: list[Any]
    sources: list[int]
    """The row that gave each result."""
    errors: Errors


@dataclass(frozen=True)
class Loop:
    """A compiled program. It keeps nothing between calls."""

    inputs: Sequence[Input]
    function: Callable[..., None]

    def rows(self, read: Read, places: Sequence[int]) -> zip[Any]:
        """`read` gives a value for each of `places`, which are the rows' numbers in the outcome."""
        return zip(places, *map(read, self.inputs), strict=True)

    def run(self, read: Read, places: Sequence[int], states: States | None = None) -> Outcome:
        results, sources, errors = outcome = Outcome([], [], {})
        self.function(self.rows(read, places), results.append, sources.append, errors.__setitem__, states)
        return outcome


class Program:
    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._inputs: dict[Input, ast.expr] = {}
        self._numbers = count()

    def value(self, value: object) -> ast.expr:
        name = f"k{next(self._numbers)}"
        self._values[name] = value
        return ast.Name(name, ast.Load())

    def variable(self) -> ast.expr:
        return ast.Name(f"v{next(self._numbers)}", ast.Load())

    def input(self, input: Input) -> ast.expr:
        if input not in self._inputs:
            self._inputs[input] = self.variable()
        return self._inputs[input]

    def call(self, function: Callable[..., Any], *arguments: ast.expr) -> ast.expr:
        return ast.Call(self.value(function), list(arguments), [])

    def compile(self, body: Sequence[ast.stmt]) -> Loop:
        names = [expression("at"), *self._inputs.values()]
        variables = ast.Tuple([_stored(name) for name in names], ast.Store())
        module = ast.Module(statements(_LOOP, VARIABLES=variables, BODY=body), [])
        namespace = {**self._values, "__builtins__": {"type": type, "Exception": Exception}}
        exec(compile(ast.fix_missing_locations(module), "<rule>", "exec"), namespace)
        return Loop(list(self._inputs), namespace.pop("loop"))


def statements(template: LiteralString, **holes: Hole) -> list[ast.stmt]:
    """The template, with these nodes in place of the names in upper case."""
    module: ast.Module = _Filler(holes).visit(ast.parse(template))
    return module.body


def expression(template: LiteralString, **holes: Hole) -> ast.expr:
    filled: ast.Expression = _Filler(holes).visit(ast.parse(template, mode="eval"))
    return filled.body


def _stored(node: Any) -> Any:
    return ast.Name(node.id, ast.Store()) if isinstance(node, ast.Name) else node


@dataclass
class _Filler(ast.NodeTransformer):
    holes: dict[str, Hole]

    def visit_Name(self, node: ast.Name) -> Any:
        filling = self.holes.get(node.id, node)
        return _stored(filling) if isinstance(node.ctx, ast.Store) else filling

    def visit_Expr(self, node: ast.Expr) -> Any:
        """A hole on a line of its own takes statements."""
        return self.holes[node.value.id] if isinstance(node.value, ast.Name) else self.generic_visit(node)
