"""Deals a component's checkpoints out anew, for another parallelism or grouping."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np

from topology.api.errors import BadSetting
from topology.api.graph import Grouping, Node, Topology
from topology.api.remembering import BY_CHANCE, Layout
from topology.engine.hashing import hash_rows
from topology.engine.keeping.memory import TaskMemory
from topology.engine.keeping.pages import Kind, Pages, of_kind, pack_tables, unpack_tables
from topology.engine.keeping.summary import Summary, require_placeable
from topology.engine.routing import spread_identities
from topology.engine.table import Ints, Selection, Table, groups_of, select


def group_of(key: Any, width: int) -> tuple[Any, ...]:
    """The values of the grouping's fields that a key stands for."""
    return key[:width] if type(key) is tuple else (key,)


def redeal(
    old: Mapping[int, Pages], topology: Topology, name: str, fresh: Summary, now: float
) -> dict[int, Pages]:
    node, layout = topology.nodes[name], Layout(*fresh.layout)
    summaries = {task: Summary.unpack(pages[Kind.SUMMARY, 0]) for task, pages in sorted(old.items())}
    require_placeable(name, summaries.values(), layout)
    new: dict[int, Pages] = {task: {} for task in range(node.parallelism)}
    numbers = count()
    for task, pages in sorted(old.items()):
        memory = TaskMemory(of_kind(pages, Kind.ENTRIES), getattr(node.component, "state_seconds", None), now)
        keys = list(memory.entries)
        for heir, rows in groups_of(_homes(name, keys, layout)):
            new[heir][Kind.ENTRIES, next(numbers)] = memory.page_of(list(select([keys], rows)[0]))
        for body in of_kind(pages, Kind.HELD).values():
            (table,) = unpack_tables(body, topology)
            for heir, rows in _heirs(node, table, task):
                new[heir][Kind.HELD, next(numbers)] = pack_tables([table.take(rows)], topology)
        for body in of_kind(pages, Kind.EMITTED).values():
            # Below 0, apart from the heir's own pages, and in their order.
            new[task % node.parallelism][Kind.EMITTED, next(numbers) - (1 << 62)] = body
        for heir_pages in new.values():
            heir_pages.update({key: body for key, body in pages.items() if key[0] == Kind.SEEN})
    fresh.notes = [note for summary in summaries.values() for note in summary.notes]
    fresh.strays = [key for summary in summaries.values() for key in summary.strays]
    fresh.has_more_strays = any(summary.has_more_strays for summary in summaries.values())
    fresh.holds = any(summary.holds for summary in summaries.values())
    return {task: {**pages, (Kind.SUMMARY, 0): fresh.pack()} for task, pages in new.items()}


def _homes(name: str, keys: list[Any], layout: Layout) -> Ints:
    if layout.tasks == 1 or not keys:
        return np.zeros(len(keys), np.int64)
    groups = [group_of(key, layout.width) for key in keys]
    for key, group in zip(keys, groups, strict=True):
        if len(group) != layout.width or not group:
            raise BadSetting(
                f"The key {key!r:.60} in the state of {name!r} cannot be placed by its new grouping. "
                "Keep the old grouping, or start afresh with --reset (reset=True)."
            )
    return (hash_rows(list(zip(*groups, strict=True))) % np.uint64(layout.tasks)).astype(np.int64)


def _heirs(node: Node, table: Table, task: int) -> Iterator[tuple[int, Selection]]:
    """Where the grouping would send these tuples now."""
    stream, tasks = table.stream, node.parallelism
    found = [it for it in node.inputs if (it.source, it.stream) == (stream.source, stream.name)]
    grouping = found[0].grouping if found else None
    if grouping is Grouping.FIELDS:
        hashes = hash_rows(list(map(table.rows().column, found[0].keys)))
        yield from groups_of((hashes % np.uint64(tasks)).astype(np.int64))
    elif grouping in BY_CHANCE:
        yield from groups_of(spread_identities(table.identities, tasks))
    else:
        yield 0 if grouping is Grouping.GLOBAL else task % tasks, slice(None)
