"""A statement as it is written. Each `at` is an offset in its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Node:
    at: int

    @property
    def children(self) -> Sequence[Node]:
        return ()

    def walk(self) -> Iterator[Node]:
        """Each node once, though the subject of a CASE is a child of every branch."""
        waiting, seen = [self], set()
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                yield node
                waiting += node.children


@dataclass(frozen=True, eq=False)
class Literal(Node):
    value: Any


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Star(Node):
    source: Name | None = None
    """The stream in `demo.*`."""
    without: Sequence[Name] = ()
    replaced: Sequence[Item] = ()


@dataclass(frozen=True, eq=False)
class Operation(Node):
    """The operands of "case" are each condition and its result, and then the result for ELSE."""

    symbol: str
    operands: Sequence[Node]

    @property
    def children(self) -> Sequence[Node]:
        return self.operands


@dataclass(frozen=True, eq=False)
class Call(Node):
    name: str
    """In lower case."""
    arguments: Sequence[Node]
    partition: Sequence[Node] = ()
    when: Node | None = None
    filter: Node | None = None

    @property
    def children(self) -> Sequence[Node]:
        return [*self.arguments, *self.partition, *filter(None, [self.when, self.filter])]


@dataclass(frozen=True)
class Item:
    """What stands between two commas after SELECT."""

    value: Node
    alias: Name | None


@dataclass(frozen=True)
class Ordering:
    value: Node
    descending: bool


@dataclass(frozen=True)
class Select:
    items: Sequence[Item]
    source: Name
    source_alias: Name | None
    where: Node | None
    group_by: Sequence[Node]
    having: Node | None
    order_by: Sequence[Ordering]
    limit: Literal | None


@dataclass(frozen=True)
class Declared:
    """A type in CREATE STREAM."""

    name: Name
    item: Declared | None = None
    columns: Sequence[Column] = ()


@dataclass(frozen=True)
class Column:
    name: Name
    type: Declared
    default: Literal | None


@dataclass(frozen=True)
class CreateStream:
    name: Name
    columns: Sequence[Column]
    options: Sequence[tuple[Name, Literal]]


@dataclass(frozen=True)
class Show:
    pass


@dataclass(frozen=True)
class Describe:
    name: str


@dataclass(frozen=True)
class Drop:
    name: str
