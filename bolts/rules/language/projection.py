"""Translates what stands after SELECT into statements that fill `row`."""

import ast
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from msgspec.json import encode

from bolts.rules.errors import SqlError, show
from bolts.rules.functions.analytic import changed_cols
from bolts.rules.language import types
from bolts.rules.language.calls import CallTranslator, check_clauses, check_count
from bolts.rules.language.program import Input, Origin, expression, statements
from bolts.rules.language.scopes import RowScope
from bolts.rules.language.syntax import Call, Item, Literal, Name, Node, Select, Star
from topology.api.errors import BadRecord

MAX_COLUMNS = 1000
MAX_UNNESTED_BYTES = 64 << 20

_BYTES_PER_ROW = 64

_PUT = """
if (VALUE := CODE) is not None:
    row[KEY] = VALUE
else:
    OTHERWISE
"""
_KEEP_EACH = """
for row in ROWS:
    keep(KEPT)
    credit(at)
"""


class Projection:
    def __init__(self, scope: CallTranslator, select: Select) -> None:
        self._scope, self._program, self._select = scope, scope.program, select
        self._stars = [item.value for item in select.items if isinstance(item.value, Star)]
        self._unnamed = count()
        self._taken: set[str] = set()
        self._unnested: ast.expr | None = None

    def keeping(self, kept: ast.expr) -> list[ast.stmt]:
        """Statements that make each row, and give `kept` for it."""
        body = statements("row = {}")
        # What is named comes last, and so wins over a column of the same name in *.
        for star in self._stars:
            body += self._star(star)
        for item in self._select.items:
            body += self._item(item)
        if self._scope.names.spec.options.send_meta_to_sink:
            body += statements("row['__meta'] = META", META=self._scope.read(Input(Origin.META)))
        if self._unnested:
            return body + statements(_KEEP_EACH, ROWS=self._unnested, KEPT=kept)
        return body + statements("keep(KEPT)\ncredit(at)", KEPT=kept)

    def _star(self, star: Star) -> list[ast.stmt]:
        names = self._scope.names
        names.check_source(star)
        body = statements("row |= RECORD", RECORD=self._scope.read(Input(Origin.RECORD)))
        for name in star.without:
            names.column_type(name)
            body += statements("row.pop(KEY, None)", KEY=self._program.value(name.name))
        for item in star.replaced:
            body += self._item(item)
        return body

    def _item(self, item: Item) -> list[ast.stmt]:
        node = item.value
        if isinstance(node, Star):
            if item.alias:
                raise SqlError("* cannot have an alias.", item.alias.at)
            return []
        if isinstance(node, Call) and node.name == "changed_cols":
            return statements("row |= CHANGED", CHANGED=self._changed(node))
        key = self._key(item)
        with self._scope.names.defining(item.alias):
            if isinstance(node, Call) and node.name == "unnest":
                self._unnest(node, key)
                return []
            return self._put(key, node)

    def _key(self, item: Item) -> ast.expr:
        name = item.alias.name if item.alias else self._default_name(item.value, self._unnamed)
        if name in self._taken:
            raise SqlError(
                f"two columns are named {name!r}. Name one with AS.", (item.alias or item.value).at
            )
        if len(self._taken) == MAX_COLUMNS:
            raise SqlError(f"a rule names up to {MAX_COLUMNS:,} columns. Use *, or split it.", item.value.at)
        self._taken.add(name)
        return self._program.value(name)

    def _default_name(self, node: Node, numbers: Iterator[int]) -> str:
        named = self._scope.names.qualified(node) or node
        return named.name if isinstance(named, Name | Call) else f"kuiper_field_{next(numbers)}"

    def _put(self, key: ast.expr, node: Node) -> list[ast.stmt]:
        names, code = self._scope.names, self._scope.value(node).code
        if names.spec.options.send_nil_field:
            return statements("row[KEY] = CODE", KEY=key, CODE=code)
        otherwise = statements("row.pop(KEY, None)", KEY=key) if self._stars else []
        column = node if isinstance(node, Name) and not names.alias(node) else names.qualified(node)
        if column:
            otherwise += statements("if SENT: row[KEY] = None", SENT=self._scope.has(column.name), KEY=key)
        return statements(_PUT, VALUE=self._program.variable(), CODE=code, KEY=key, OTHERWISE=otherwise)

    def _unnest(self, call: Call, key: ast.expr) -> None:
        check_count(call, range(1, 2))
        check_clauses(call)
        if self._unnested:
            raise SqlError("a rule can have only one unnest().", call.at)
        array = self._scope.value(call.arguments[0])
        if array.type.name in (*types.SCALARS, "struct"):
            raise SqlError(f"unnest() takes an array, not a {array.type}.", call.at)
        limit = self._program.value(self._select.limit and self._select.limit.value)
        self._unnested = self._program.call(_unnested, expression("row"), key, array.code, limit)

    def _changed(self, call: Call) -> ast.expr:
        check_clauses(call, over=True)
        if not isinstance(scope := self._scope, RowScope):
            raise SqlError("changed_cols() cannot be used with a window.", call.at)
        match call.arguments:
            case [Literal(value=str()) as prefix, Literal(value=bool()) as ignore_null, _, *_]:
                settings = [scope.value(each).code for each in (prefix, ignore_null)]
                return scope.remembering(call, changed_cols, [*settings, self._as_dict(call.arguments[2:])])
        raise SqlError('write it as in changed_cols("prefix_", true, a, b).', call.at)

    def _as_dict(self, nodes: Sequence[Node]) -> ast.expr:
        members, numbers = ast.Dict([], []), count()
        for node in nodes:
            is_star = isinstance(node, Star)
            members.keys.append(None if is_star else self._program.value(self._default_name(node, numbers)))
            members.values.append(
                self._scope.read(Input(Origin.RECORD)) if is_star else self._scope.value(node).code
            )
        return members


def _unnested(row: dict[str, Any], key: str, array: Any, limit: int | None) -> list[dict[str, Any]]:
    """An element that is an object gives its own columns."""
    if array is not None and type(array) is not list:
        raise BadRecord(f"unnest() takes an array, not {show(array)}.")
    elements = (array or [])[:limit]
    # The rows share their other columns here, but each is written out in full when it is sent.
    if len(elements) * (len(encode(row)) + _BYTES_PER_ROW) > MAX_UNNESTED_BYTES:
        raise BadRecord(
            f"unnest() would make more than {MAX_UNNESTED_BYTES >> 20} MiB of rows. Each repeats the other "
            "columns, and * includes the array unless EXCEPT names it."
        )
    return [row | (it if type(it) is dict else {} if it is None else {key: it}) for it in elements]
