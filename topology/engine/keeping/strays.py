"""Notices the keys of `self.state` that a rebalance could not place."""

from collections.abc import Collection, Sequence
from typing import Any

from topology.api.graph import Grouping, Node
from topology.engine.braids import strands_of
from topology.engine.keeping.moving import group_of
from topology.engine.keeping.summary import Summary
from topology.engine.table import Parcel

_NOTED_STRAYS = 20


def note_strays(summary: Summary, created: Collection[Any], inputs: Sequence[Parcel], node: Node) -> None:
    """A new key is in its place if it stands for the grouping's values in one of the tuples that made it."""
    if summary.has_more_strays:
        return
    fields = {(it.source, it.stream): it.keys for it in node.inputs if it.grouping is Grouping.FIELDS}
    for table in (strand.table for parcel in inputs for strand, _ in strands_of(parcel)):
        rows = table.rows()
        if keys := fields.get((rows.stream.source, rows.stream.name)):
            groups = _groups(list(map(rows.column, keys)), table.nested)
            created = [key for key in created if group_of(key, len(keys)) not in groups]
    strays = list(dict.fromkeys([*summary.strays, *created]))
    summary.strays, summary.has_more_strays = strays[:_NOTED_STRAYS], len(strays) > _NOTED_STRAYS


def _groups(columns: Sequence[Sequence[Any]], nested: bool) -> set[tuple[Any, ...]]:
    groups = zip(*columns, strict=True)
    return set(filter(_is_hashable, groups) if nested else groups)


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
