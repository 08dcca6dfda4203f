"""Finds a rule's mistakes before it runs. Each is a `SqlError`."""

from collections.abc import Collection

from bolts.rules.errors import placed_in
from bolts.rules.language.compiler import compile_rule
from bolts.rules.language.names import check_metadata
from bolts.rules.language.parsing import parse_select
from bolts.rules.settings import RuleSpec
from bolts.rules.streams import StreamDefinition


def stream_of(sql: str) -> str:
    """The name after FROM."""
    with placed_in(sql):
        return parse_select(sql).source.name


def check_rule(spec: RuleSpec, stream: StreamDefinition, metadata: Collection[str] | None = None) -> None:
    """`metadata` names what meta() may read, if that is known."""
    plan = compile_rule(spec, stream.sql)
    if metadata is not None:
        with placed_in(spec.sql):
            check_metadata(plan.metadata, metadata)
