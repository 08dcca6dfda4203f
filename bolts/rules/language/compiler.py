"""From a rule's text to its plan."""

import ast
import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import asdict

from bolts.rules.errors import SqlError, placed_in
from bolts.rules.language.names import Names
from bolts.rules.language.operators import as_key
from bolts.rules.language.parsing import parse_select
from bolts.rules.language.program import Input, Loop, Origin, expression, statements
from bolts.rules.language.projection import Projection
from bolts.rules.language.scopes import GroupScope, RowScope
from bolts.rules.language.sieve import Sieve, sieve_for
from bolts.rules.language.syntax import Call, Literal, Name, Node, Select
from bolts.rules.language.window_clause import shape_of, split_group_by
from bolts.rules.settings import RuleOptions, RuleSpec
from bolts.rules.streams import StreamDefinition, parse_stream
from bolts.windows.aggregates import Aggregate
from bolts.windows.shapes import CountWindow, Hopping, Session, Shape
from topology.api.errors import suggest

_IF = """
if CONDITION:
    BODY
"""


@dataclass(frozen=True)
class WindowPlan:
    """The plan's loop gives [triggers, item] for a row. An item is [*keys, carried, *aggregates' values].

    It is None for a row that counts towards its window but that WHERE rejects.
    """

    shape: Shape
    key_count: int
    aggregates: Sequence[Aggregate]
    nothing_carried: Sequence[object]
    """Stands for the first row of an empty window."""
    finish: Loop
    """Gives (row, *what to sort by) for a group."""
    descending: Sequence[bool]
    limit: int | None


@dataclass(frozen=True)
class Plan:
    spec: RuleSpec
    stream: StreamDefinition
    tag: str
    """The same for as long as the rule's state stays valid."""
    loop: Loop
    """It runs on each record, and without a window gives the rule's rows."""
    history: Loop | None
    """The analytic functions of `loop`, alone."""
    window: WindowPlan | None
    sieve: Sieve | None
    """A rule that remembers has none, since it must see every record."""
    metadata: Sequence[Name]
    columns: Collection[str] | None
    """Those that it reads, or None if it takes whole records."""

    @property
    def is_stateful(self) -> bool:
        return bool(self.history or self.window)

    @property
    def needs_order(self) -> bool:
        """A window by the clock takes its rows as they come."""
        is_counted = self.window and isinstance(self.window.shape, CountWindow)
        return bool(self.history or is_counted or self.spec.options.is_event_time)


@lru_cache(maxsize=2048)
def compile_rule(spec: RuleSpec, stream_sql: str) -> Plan:
    stream = parse_stream(stream_sql)
    with placed_in(spec.sql):
        select = parse_select(spec.sql)
        _check(select, spec, stream)
        names = Names(select, spec, stream, _tag(spec, stream_sql))
        rows = RowScope(names)
        keys, window = split_group_by(select.group_by)
        body, window_plan = _windowed(rows, select, keys, window) if window else (_plain(rows, select), None)
    loop = rows.program.compile([*rows.prelude, *body, *rows.commits])
    history = rows.program.compile(rows.history()) if rows.commits else None
    sieve = sieve_for(select.where, names) if select.where and not (history or window) else None
    return Plan(spec, stream, names.tag, loop, history, window_plan, sieve, names.metadata, _columns(names))


def _tag(spec: RuleSpec, stream_sql: str) -> str:
    """Options count only where they are set, so that a release with a new one renames no state."""
    options = sorted(asdict(spec.options).items() - asdict(RuleOptions()).items())
    identity = json.dumps([spec.id, spec.revision, spec.sql, options, stream_sql])
    return hashlib.blake2b(identity.encode(), digest_size=8).hexdigest()


def _columns(names: Names) -> set[str] | None:
    if Input(Origin.RECORD) in names.inputs:
        return None
    columns = {str(input.name) for input in names.inputs if input.origin is Origin.COLUMN}
    return columns | {names.stream.options["TIMESTAMP"]} if names.spec.options.is_event_time else columns


def _check(select: Select, spec: RuleSpec, stream: StreamDefinition) -> None:
    source, limit = select.source, select.limit
    if source.name != stream.name:
        raise SqlError(
            f"there is no stream {source.name!r}. {suggest(source.name, [stream.name])}", source.at
        )
    if spec.options.is_event_time and not stream.options.get("TIMESTAMP"):
        raise SqlError('event time needs a stream WITH (TIMESTAMP="column").', source.at)
    if not 0 <= spec.options.late_tolerance < 10**12:
        raise SqlError(
            f"The late tolerance is in milliseconds, so {spec.options.late_tolerance} will not do."
        )
    if limit and (type(limit.value) is not int or limit.value < 1):
        raise SqlError("LIMIT takes a whole number from 1.", limit.at)
    for node in (*select.group_by, *(ordering.value for ordering in select.order_by)):
        if isinstance(node, Literal):
            raise SqlError(
                "name the column here, without quotes. A literal is the same in all rows.", node.at
            )


def _only_if(conditions: Sequence[ast.expr], body: list[ast.stmt]) -> list[ast.stmt]:
    for condition in reversed(conditions):
        body = statements(_IF, CONDITION=condition, BODY=body)
    return body


def _plain(rows: RowScope, select: Select) -> list[ast.stmt]:
    body = Projection(rows, select).keeping(expression("row"))
    if select.having:
        raise SqlError("HAVING needs a window. To filter single rows, use WHERE.", select.having.at)
    for ordering in select.order_by:
        rows.value(ordering.value)  # One row needs no sorting, but a mistake is still refused.
    return _only_if([rows.condition(select.where)] if select.where else [], body)


def _windowed(
    rows: RowScope, select: Select, keys: Sequence[Node], window: Call
) -> tuple[list[ast.stmt], WindowPlan]:
    is_event_time = rows.names.spec.options.is_event_time
    shape, groups = shape_of(window, is_event_time), GroupScope(rows)
    plan = WindowPlan(
        finish=_finish(groups, select),
        shape=shape,
        key_count=len(keys),
        aggregates=[aggregate for aggregate, _ in groups.feeds],
        nothing_carried=[{} if what == Input(Origin.RECORD) else None for what in groups.carried],
        descending=[ordering.descending for ordering in select.order_by],
        limit=select.limit.value if select.limit else None,
    )
    parts = [rows.program.call(as_key, rows.value(key).code) for key in keys]
    carried = ast.List(list(groups.carried.values()), ast.Load())
    item: ast.expr = ast.List([*parts, carried, *(code for _, code in groups.feeds)], ast.Load())
    before = [rows.condition(window.filter)] if window.filter else []
    if select.where and (isinstance(shape, Hopping) or (isinstance(shape, Session) and not is_event_time)):
        before.append(rows.condition(select.where))
    elif select.where:
        item = expression("ITEM if WHERE else None", ITEM=item, WHERE=rows.condition(select.where))
    triggers = rows.condition(window.when) if window.when else ast.Constant(True)
    return _only_if(
        before, statements("keep((TRIGGERS, ITEM))\ncredit(at)", TRIGGERS=triggers, ITEM=item)
    ), plan


def _finish(groups: GroupScope, select: Select) -> Loop:
    ranks = [groups.value(_sorted_by(ordering.value, select)).code for ordering in select.order_by]
    ranked = groups.program.variable()
    body = statements("RANKED = RANKS", RANKED=ranked, RANKS=ast.Tuple(ranks, ast.Load()))
    body += Projection(groups, select).keeping(expression("(row, *RANKED)", RANKED=ranked))
    body = _only_if([groups.condition(select.having)] if select.having else [], body)
    return groups.program.compile([*groups.prelude, *body])


def _sorted_by(node: Node, select: Select) -> Node:
    """A call with no alias gives its name to a column, as in `SELECT count(*) ... ORDER BY count`."""
    calls = {it.value.name: it.value for it in select.items if isinstance(it.value, Call) and not it.alias}
    return calls.get(node.name, node) if isinstance(node, Name) else node
