"""Translates names and calls, as far as they mean the same in every scope."""

import ast
from dataclasses import replace
from typing import Any
from uuid import uuid4

from bolts.rules.errors import SqlError
from bolts.rules.functions import conversion, maths, nested, patterns, text, times  # noqa: F401 (they fill the catalog)
from bolts.rules.functions.aggregates import AGGREGATE_FUNCTIONS
from bolts.rules.functions.analytic import ANALYTIC_FUNCTIONS
from bolts.rules.functions.catalog import SCALAR_FUNCTIONS, Function, Parameter
from bolts.rules.language import types
from bolts.rules.language.expressions import Term, Translator, example, refusing
from bolts.rules.language.names import Names
from bolts.rules.language.program import Input, Origin, statements
from bolts.rules.language.syntax import Call, Literal, Name, Node, Star
from bolts.rules.language.types import Type
from topology.api.errors import suggest

_EDGES = {"window_start": Origin.START, "window_end": Origin.END}
_OF_CONTEXT = (*_EDGES, "event_time", "tstamp", "now", "newuuid", "rule_id")
_WHOLE_ITEMS = ("unnest", "changed_cols")
_TAKE_STAR = {"count", "collect", "last_value", "merge_agg", "had_changed", "lag", "latest", "to_json"}
_NOW = times.TimePattern("yyyy-MM-dd HH:mm:ss")

FUNCTION_NAMES = (
    *(*SCALAR_FUNCTIONS, *ANALYTIC_FUNCTIONS, *AGGREGATE_FUNCTIONS),
    *(*_OF_CONTEXT, *_WHOLE_ITEMS, "meta", "mqtt"),
)


class CallTranslator(Translator):
    def __init__(self, names: Names) -> None:
        super().__init__(names)
        self.prelude: list[ast.stmt] = []
        """It runs first, on every row."""
        self._uuids: dict[Call, ast.expr] = {}

    def read(self, input: Input) -> ast.expr:
        raise NotImplementedError

    def has(self, column: str) -> ast.expr:
        """Whether the message has that key, if only with null."""
        raise NotImplementedError

    def analytic(self, call: Call) -> Term:
        raise NotImplementedError

    def aggregate(self, call: Call) -> Term:
        raise NotImplementedError

    def edge(self, call: Call, origin: Origin) -> ast.expr:
        raise NotImplementedError

    def event_time(self) -> ast.expr:
        raise NotImplementedError

    def name(self, name: Name) -> Term:
        if aliased := self.names.alias(name):
            with self.names.defining(name):
                return self.value(aliased)
        return self.column(name)

    def column(self, name: Name) -> Term:
        return Term(self.read(Input(Origin.COLUMN, name.name)), self.names.column_type(name))

    def call(self, call: Call) -> Term:
        if call.name in _WHOLE_ITEMS:
            raise SqlError(f"{call.name}() stands by itself after SELECT.", call.at)
        if call.name not in FUNCTION_NAMES:
            raise SqlError(
                f"there is no function {call.name!r}. {suggest(call.name, FUNCTION_NAMES)}", call.at
            )
        check_clauses(call, over=call.name in ANALYTIC_FUNCTIONS)
        if call.name in ANALYTIC_FUNCTIONS:
            return self.analytic(call)
        if call.name in AGGREGATE_FUNCTIONS:
            return self.aggregate(call)
        if call.name in _OF_CONTEXT:
            check_count(call, range(1))
            return self._of_context(call)
        return self._scalar(call) if call.name in SCALAR_FUNCTIONS else self._metadata(call)

    def arguments(self, function: Function, call: Call) -> tuple[list[ast.expr], Type]:
        """Their code, and the type of the result."""
        terms, _ = self.checked_arguments(function, call)
        return [term.code for term in terms], function.typing([term.type for term in terms])

    def checked_arguments(self, function: Function, call: Call) -> tuple[list[Term], list[Any]]:
        """Their terms, and the values of those that must be literals."""
        check_count(call, function.counts)
        terms, settings = [], []
        for parameter, node in zip(function.parameters_for(len(call.arguments)), call.arguments, strict=True):
            term = self._argument(call, node)
            with refusing(node, [node], [term]):
                parameter.accept(example(node, term))
                settings.append(setting := _setting(parameter, node))
            if parameter.prepare:
                term = Term(self.program.value(setting), replace(term.type, example=setting))
            terms.append(term)
        return terms, settings

    def _argument(self, call: Call, node: Node) -> Term:
        if isinstance(node, Star) and call.name in _TAKE_STAR:
            self.names.check_source(node)
            return Term(self.read(Input(Origin.RECORD)), types.STRUCT)
        return self.value(node)

    def _scalar(self, call: Call) -> Term:
        function = SCALAR_FUNCTIONS[call.name]
        codes, type = self.arguments(function, call)
        if call.name.startswith("regexp_") and isinstance(pattern := call.arguments[1], Literal):
            with refusing(pattern):
                patterns.regular_expression(pattern.value or "")
        if call.name == "object_construct" and len(codes) % 2:
            raise SqlError("object_construct() takes a value for each key.", call.at)
        return Term(self.program.call(function.checked(len(codes)), *codes), type)

    def _of_context(self, call: Call) -> Term:
        match call.name:
            case "tstamp":
                return Term(self.read(Input(Origin.NOW)), types.BIGINT)
            case "event_time":
                return Term(self.event_time(), types.BIGINT)
            case "rule_id":
                return Term(self.program.value(self.names.spec.id), types.STRING)
            case "now":
                now = self.read(Input(Origin.NOW))
                return Term(self.program.call(times.format_time, now, self.program.value(_NOW)), types.STRING)
            case "newuuid":
                return Term(self._uuid(call), types.STRING)
        return Term(self.edge(call, _EDGES[call.name]), types.BIGINT)

    def _uuid(self, call: Call) -> ast.expr:
        """It is made once a row, so that its alias has one value wherever it is used."""
        if call not in self._uuids:
            self._uuids[call] = self.program.variable()
            made = self.program.call(str, self.program.call(uuid4))
            self.prelude += statements("UUID = MADE", UUID=self._uuids[call], MADE=made)
        return self._uuids[call]

    def _metadata(self, call: Call) -> Term:
        match call.arguments:
            case [Star()]:
                return Term(self.read(Input(Origin.META)), types.STRUCT)
            case [Name() as name]:
                self.names.metadata.append(name)
                return Term(self.read(Input(Origin.META, name.name)), types.ANY)
        raise SqlError(f"{call.name}() takes a bare name or *, as in {call.name}(topic).", call.at)


def _setting(parameter: Parameter, node: Node) -> Any:
    if not parameter.prepare:
        return None
    if not isinstance(node, Literal) or node.value is None:
        raise SqlError(f"this argument of {parameter.function}() must be a literal.", node.at)
    return parameter.prepare(parameter.accept(node.value))


def check_count(call: Call, counts: range) -> None:
    if len(call.arguments) not in counts:
        most = counts.stop - 1
        wanted = f"{counts.start}" + (
            "" if most == counts.start else " or more" if most > 9 else f" to {most}"
        )
        noun = "argument" if wanted == "1" else "arguments"
        raise SqlError(f"{call.name}() takes {wanted} {noun}, not {len(call.arguments)}.", call.at)


def check_clauses(call: Call, *, over: bool = False) -> None:
    if call.filter:
        raise SqlError("FILTER follows a window. For a function, use CASE in its argument.", call.at)
    if (call.partition or call.when) and not over:
        raise SqlError(f"{call.name}() takes no OVER, which is for functions such as lag().", call.at)
