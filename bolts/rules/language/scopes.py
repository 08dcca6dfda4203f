"""What names and calls mean: in one row as it arrives, and in a group of a window's rows."""

import ast
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

from bolts.rules.errors import SqlError
from bolts.rules.functions.aggregates import AGGREGATE_FUNCTIONS, Recipe
from bolts.rules.functions.analytic import ANALYTIC_FUNCTIONS
from bolts.rules.functions.times import to_milliseconds
from bolts.rules.language.calls import CallTranslator
from bolts.rules.language.expressions import Term
from bolts.rules.language.names import Names
from bolts.rules.language.operators import as_key
from bolts.rules.language.program import Input, Origin, expression, statements
from bolts.rules.language.syntax import Call, Name, Node
from bolts.windows.aggregates import Aggregate


@lru_cache(maxsize=64)
def _names_if_aggregate(node: Node) -> set[str] | None:
    parts = list(node.walk())
    if not any(isinstance(each, Call) and each.name in AGGREGATE_FUNCTIONS for each in parts):
        return None
    return {each.name for each in parts if isinstance(each, Name)}


class RowScope(CallTranslator):
    def __init__(self, names: Names) -> None:
        super().__init__(names)
        self.commits: list[ast.stmt] = []
        """They keep the analytic functions' states, and run once nothing can fail any more."""
        self._places: list[int] = []
        self._analytics: dict[Call, Term] = {}

    def history(self) -> list[ast.stmt]:
        """The analytic functions alone, each keeping its state at once."""
        body = list(self.prelude)
        for place, commit in zip(self._places[::-1], self.commits[::-1], strict=True):
            body.insert(place, commit)
        return body

    def read(self, input: Input) -> ast.expr:
        self.names.inputs.add(input)
        if input.origin is not Origin.COLUMN:
            return self.program.input(input)
        record = self.program.input(Input(Origin.RECORD))
        return expression("RECORD.get(NAME)", RECORD=record, NAME=self.program.value(input.name))

    def has(self, column: str) -> ast.expr:
        record = self.program.input(Input(Origin.RECORD))
        return expression("NAME in RECORD", NAME=self.program.value(column), RECORD=record)

    def name(self, name: Name) -> Term:
        """In `max(t) AS t ... WHERE t > 0`, the column is meant."""
        aliased = self.names.alias(name)
        if aliased is None or (mentioned := _names_if_aggregate(aliased)) is None:
            return super().name(name)
        schema = self.names.stream.schema
        if name.name not in (schema.columns if schema else mentioned):
            raise SqlError(f"{name.name!r} is an aggregate, which one row lacks. Test it in HAVING.", name.at)
        return self.column(name)

    def aggregate(self, call: Call) -> Term:
        raise SqlError(
            f"{call.name}() is of a window's rows. It stands after SELECT, HAVING or ORDER BY, in no other "
            "aggregate, and needs a window such as GROUP BY TumblingWindow(ss, 10).",
            call.at,
        )

    def edge(self, call: Call, origin: Origin) -> ast.expr:
        raise SqlError(f"{call.name}() needs a window, and stands after SELECT, HAVING or ORDER BY.", call.at)

    def event_time(self) -> ast.expr:
        if not self.names.spec.options.is_event_time:
            return self.read(Input(Origin.NOW))
        written = self.read(Input(Origin.COLUMN, self.names.stream.options["TIMESTAMP"]))
        return self.program.call(to_milliseconds, self.program.call(self.names.stream.read_time, written))

    def analytic(self, call: Call) -> Term:
        function = ANALYTIC_FUNCTIONS[call.name]
        # Also when it is known, so that each use counts against the limit on parts, which bounds its value.
        codes, type = self.arguments(function, call)
        if call not in self._analytics:
            step = function.checked(len(codes), ANALYTIC_FUNCTIONS.skipped)
            self._analytics[call] = Term(self.remembering(call, step, codes), type)
        return self._analytics[call]

    def remembering(self, call: Call, step: Callable[..., Any], arguments: Sequence[ast.expr]) -> ast.expr:
        """Has `step` run on every row, ahead of all else. Gives the variable with its result."""
        self.names.count_keeper(call)
        program = self.program
        parts = [program.call(as_key, self.value(each).code) for each in call.partition]
        counts = self.condition(call.when) if call.when else ast.Constant(True)
        key, state, result = program.variable(), program.variable(), program.variable()
        ending = [program.value(self.names.tag), program.value(len(self.commits))]
        taking = statements(
            "KEY = PARTS\nRESULT, STATE = STEP",
            KEY=key,
            PARTS=ast.Tuple([*parts, *ending], ast.Load()),
            RESULT=result,
            STATE=state,
            STEP=program.call(step, expression("states[KEY]", KEY=key), counts, *arguments),
        )
        commit = statements("states[KEY] = STATE", KEY=key, STATE=state)
        self.prelude += taking
        self.commits += commit
        self._places.append(len(self.prelude))
        return result


class GroupScope(CallTranslator):
    """What it needs of the rows, it has `rows` work out as each arrives."""

    def __init__(self, rows: RowScope) -> None:
        super().__init__(rows.names)
        self.rows = rows
        self.carried: dict[Hashable, ast.expr] = {}
        """What is kept of a group's first row."""
        self.feeds: list[tuple[Aggregate, ast.expr]] = []
        self._aggregates: dict[Call, Term] = {}

    def read(self, input: Input) -> ast.expr:
        if input.origin is Origin.NOW:
            return self.program.input(input)
        return self._carry(input, self.rows.read(input))

    def has(self, column: str) -> ast.expr:
        return self._carry(column, self.rows.has(column))

    def analytic(self, call: Call) -> Term:
        term = self.rows.analytic(call)
        return Term(self._carry(call, term.code), term.type)

    def edge(self, call: Call, origin: Origin) -> ast.expr:
        return self.program.input(Input(origin))

    def event_time(self) -> ast.expr:
        return self.program.input(Input(Origin.END))

    def aggregate(self, call: Call) -> Term:
        if call not in self._aggregates:
            self._aggregates[call] = self._new_aggregate(call)
        return self._aggregates[call]

    def _new_aggregate(self, call: Call) -> Term:
        self.names.count_keeper(call)
        function, rows = AGGREGATE_FUNCTIONS[call.name], self.rows
        terms, settings = rows.checked_arguments(function, call)
        recipe: Recipe = function.body(terms[0].type, *settings)
        fed = terms[0].code
        if recipe.admit:
            records = [rows.read(Input(Origin.RECORD))] if recipe.needs_record else []
            fed = rows.program.call(recipe.admit, fed, *records)
        results = []
        for aggregate in recipe.aggregates:
            results.append(self.program.input(Input(Origin.AGGREGATE, len(self.feeds))))
            self.feeds.append((aggregate, fed))
        code = self.program.call(recipe.finish, *results) if recipe.finish else results[0]
        return Term(code, function.typing([term.type for term in terms]))

    def _carry(self, what: Hashable, code: ast.expr) -> ast.expr:
        self.carried.setdefault(what, code)
        return self.program.input(Input(Origin.CARRIED, list(self.carried).index(what)))
