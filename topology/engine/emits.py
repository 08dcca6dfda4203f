"""Checks each emit where it is written, and gathers the emits of one turn into tables."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, NoReturn

import numpy as np

from topology.api.components import Contents
from topology.api.errors import EmitError, suggest
from topology.api.graph import Grouping, Topology
from topology.api.tuples import Column, Stream, Tuple, TupleColumns
from topology.engine.braids import takers_of_several
from topology.engine.codec import MAX_VALUE_BYTES, SCALARS, Unsendable, are_plain, copy_as_sent
from topology.engine.table import Table, ints


class Emitted(NamedTuple):
    table: Table
    tags: Any
    """One for each row: a spout's id, or the parent of a bolt's tuple."""


@dataclass(slots=True)
class _Run:
    stream: Stream
    width: int
    is_marked: bool
    """Whether its rows have tasks or an order."""
    nested: bool = False
    values: list[Any] = field(default_factory=list)
    """Row after row. One flat list is the cheapest to add to, and to cut into columns."""
    tags: list[Any] = field(default_factory=list)
    tasks: list[int] = field(default_factory=list)
    order: list[int] = field(default_factory=list)

    def close(self) -> Emitted:
        columns = [self.values[at :: self.width] for at in range(self.width)]
        table = Table.of(self.stream, columns, self.nested, ints(self.tasks) if self.tasks else None)
        if self.order:
            table.order = ints(self.order)
        return Emitted(table, self.tags)


class EmitBuffer:
    def __init__(self, topology: Topology, component: str, wake: Callable[[], None]) -> None:
        self.count = 0
        self.unused = set(topology.nodes[component].streams)
        """The streams on which nothing has been emitted yet."""
        self._wake = wake
        self._stray: EmitError | None = None
        self._component = component
        self._streams = topology.nodes[component].streams
        self._direct: dict[str, set[int]] = {}
        for each in topology.subscriptions_to(component):
            if each.grouping is Grouping.DIRECT:
                self._direct.setdefault(each.stream, set()).update(topology.task_ids[each.subscriber])
        # Numbers are given table by table.
        self._cuts_at_each_change = topology.remembering.numbers_across_streams(component)
        self._keeps_order = bool(takers_of_several(topology, component))
        self._places = count()
        self._open: dict[str, _Run] = {}
        self._ready: list[_Run | Emitted] = []

    def add(self, values: Any, stream: str, task: int | None, tag: Any) -> None:
        """Runs once per emitted tuple, so the usual case makes no further call."""
        run = self._open.get(stream) or self._start(stream)
        if (type(values) is not list and type(values) is not tuple) or len(values) != run.width:
            values = self._as_list(values, run.stream)
        for value in values:
            kind = type(value)
            if len(value) > MAX_VALUE_BYTES if kind is str or kind is bytes else kind not in SCALARS:
                values = self.copy_row(values, run.stream)
                run.nested = True
                break
        if run.is_marked or task is not None:
            if task is not None or stream in self._direct:
                run.tasks.append(self._require_direct(stream, task))
            if self._keeps_order:
                run.order.append(next(self._places))
        run.values += values
        run.tags.append(tag)
        self.count += 1

    def add_columns(self, columns: Sequence[Column], tags: Any, stream: str, contents: Contents) -> None:
        if stream in self._direct:
            self._require_direct(stream, None)
        table = self.table(columns, stream, contents)
        if tags is not None and len(tags) != len(table):
            raise EmitError(f"{self._component!r} emitted {len(table)} rows with {len(tags)} ids.")
        if contents is Contents.ANY:
            tags = copy(tags)
        if len(table):
            self._open.clear()
            self._ready.append(Emitted(self.numbered(table), tags))
            self.count += len(table)

    def numbered(self, table: Table) -> Table:
        """Gives its rows the next places in the order of the emits."""
        if self._keeps_order:
            table.order = np.fromiter(self._places, np.int64, len(table))
        return table

    def table(self, columns: Sequence[Column], stream: str, contents: Contents) -> Table:
        declared = self.stream(stream)
        self.unused.discard(stream)
        is_ragged = type(columns) is not TupleColumns and len(set(map(len, columns))) != 1
        if is_ragged or len(columns) != len(declared.fields):
            raise EmitError(
                f"{self._component!r} emitted columns of lengths {list(map(len, columns))}. "
                f"It needs one for each of {list(declared.fields)}, all equally long."
            )
        nested = contents is Contents.SENDABLE
        if contents is Contents.ANY:
            columns = lists = list(map(list, columns))  # The emitter may go on to change its own.
            for at, column in enumerate(lists):
                if not are_plain(column):
                    lists[at], nested = self._copy(column, declared.fields[at]), True
        return Table.of(declared, columns, nested)

    def drain(self) -> list[Emitted]:
        ready, self._ready, self.count = self._ready, [], 0
        self._open.clear()
        # A run is empty if its only emit was refused.
        return [
            each.close() if isinstance(each, _Run) else each
            for each in ready
            if not isinstance(each, _Run) or each.tags
        ]

    def refuse_stray(self, reason: str) -> NoReturn:
        """Also stops the topology at the task's next turn, since nobody may be watching this thread."""
        self._stray = EmitError(f"{self._component!r} emitted {reason}")
        self._wake()
        raise self._stray

    def require_no_stray(self) -> None:
        if self._stray:
            raise self._stray

    def declares(self, name: str) -> bool:
        return name in self._streams

    def stream(self, name: str) -> Stream:
        if not self._streams:
            raise EmitError(
                f'{self._component!r} emits, but declares no fields. Add them: outputs = ["name"].'
            )
        if not isinstance(name, str) or name not in self._streams:
            hint = suggest(name, self._streams) if isinstance(name, str) else "Put all values in one list."
            raise EmitError(
                f"{self._component!r} emitted to stream {name!r}, which it does not declare. {hint}"
            )
        return self._streams[name]

    def copy_row(self, values: Sequence[Any], stream: Stream) -> list[Any]:
        """Copies lists and dicts now, since the emitter may go on to change them."""
        return [
            value if are_plain([value]) else self._copy([value], name)[0]
            for name, value in zip(stream.fields, values, strict=True)
        ]

    def _copy(self, values: Sequence[Any], name: str) -> list[Any]:
        try:
            return copy_as_sent(list(values))
        except Unsendable as error:
            raise EmitError(
                f"{self._component!r} emitted a field {name!r} that cannot be sent: {error}"
            ) from None

    def _start(self, name: str) -> _Run:
        stream = self.stream(name)
        self.unused.discard(name)
        if self._cuts_at_each_change:
            self._open.clear()
        self._open[name] = run = _Run(stream, len(stream.fields), self._keeps_order or name in self._direct)
        self._ready.append(run)
        return run

    def _as_list(self, values: Any, stream: Stream) -> list[Any]:
        fields = stream.fields
        if isinstance(values, (Tuple, list, tuple)):
            if len(values) == len(fields):
                return list(values)
            found = f"{len(values)} values"
            hint = " To emit a list as one value, write emit([items])." if len(fields) == 1 else ""
        elif isinstance(values, Mapping):
            if values.keys() == set(fields):
                return [values[name] for name in fields]
            found = f"a dict with the keys {list(values)}"
            hint = " To emit a dict as one value, write emit([item])." if len(fields) == 1 else ""
        else:
            found, hint = f"a bare {type(values).__name__}", " Values go in a list, as in emit([value])."
        raise EmitError(
            f"{self._component!r} emitted {found}, but its stream {stream.name!r} has "
            f"the fields {list(fields)}.{hint}"
        )

    def _require_direct(self, stream: str, task: int | None) -> int:
        who = f"{self._component!r} emitted to stream {stream!r}"
        if stream not in self._direct:
            raise EmitError(f"{who} with task=, but no bolt subscribes to it with direct_grouping.")
        if task is None or task not in self._direct[stream]:
            raise EmitError(
                f"{who}, which is direct, with task={task}. Its subscribers' tasks are "
                f"{sorted(self._direct[stream])}: take one from context.tasks(name)."
            )
        return task
