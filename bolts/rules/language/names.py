"""What the names in a rule stand for."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from bolts.parse.schema import fold
from bolts.rules.errors import SqlError
from bolts.rules.language import types
from bolts.rules.language.program import Input
from bolts.rules.language.syntax import Call, Name, Node, Operation, Select, Star
from bolts.rules.language.types import Type
from bolts.rules.settings import RuleSpec
from bolts.rules.streams import StreamDefinition
from topology.api.errors import suggest

MAX_DEPTH = 100
MAX_NODES = 20_000
"""With every alias written out, which a short rule can make enormous."""
MAX_KEEPERS = 500
"""Calls of aggregates and analytic functions. Each keeps a state for every group or partition."""


class Names:
    """One for a rule, shared by its scopes. It also holds the translation to its limits."""

    def __init__(self, select: Select, spec: RuleSpec, stream: StreamDefinition, tag: str) -> None:
        self.spec = spec
        self.stream = stream
        self.tag = tag
        """Marks the rule's entries in an operator's memory."""
        self.metadata: list[Name] = []
        self.inputs: set[Input] = set()
        """All that the rule reads of a message."""
        self._sources = {name.name for name in (select.source, select.source_alias) if name}
        self._aliases = {item.alias.name: item.value for item in select.items if item.alias}
        self._defining: list[str | None] = []
        self._depth = self._nodes = self._keepers = 0

    @property
    def is_small(self) -> bool:
        """So far. Inlining all the arithmetic of a huge rule would take the compiler hundreds of MB."""
        return self._nodes < MAX_NODES // 20

    def column_type(self, name: Name) -> Type:
        if not self.stream.schema:
            return types.ANY
        columns = self.stream.schema.columns
        if name.name not in columns:
            hint = suggest(name.name, [*columns, *(self._aliases.keys() - set(self._defining))])
            raise SqlError(f"the stream {self.stream.name!r} has no column {name.name!r}. {hint}", name.at)
        return columns[name.name]

    def qualified(self, node: Node) -> Name | None:
        """The column in `stream.column`."""
        match node:
            case Operation(symbol=".", operands=[Name(name=source), Name() as column]) if (
                source in self._sources
            ):
                return column
        return None

    def check_source(self, star: Star) -> None:
        if star.source and star.source.name not in self._sources:
            hint = suggest(star.source.name, self._sources)
            raise SqlError(f"the rule reads no stream {star.source.name!r}. {hint}", star.at)

    def alias(self, name: Name) -> Node | None:
        """An alias hides the column of its name, except in its own expression."""
        if self._defining[-1:] == [name.name]:
            return None
        if name.name in self._defining:
            raise SqlError(
                f"aliases are defined by each other. For the column, write {self.stream.name}.{name.name}.",
                name.at,
            )
        return self._aliases.get(name.name)

    def count_keeper(self, call: Call) -> None:
        self._keepers += 1
        if self._keepers > MAX_KEEPERS:
            raise SqlError(
                f"a rule has up to {MAX_KEEPERS} aggregates and analytic functions. Split it in two.", call.at
            )

    @contextmanager
    def defining(self, alias: Name | None) -> Iterator[None]:
        self._defining.append(alias.name if alias else None)
        yield
        self._defining.pop()

    @contextmanager
    def entering(self, node: Node) -> Iterator[None]:
        self._depth += 1
        self._nodes += 1
        if self._depth > MAX_DEPTH:
            raise SqlError(f"expressions are nested more than {MAX_DEPTH} deep.", node.at)
        if self._nodes > MAX_NODES:
            raise SqlError(f"with its aliases written out, the rule has over {MAX_NODES:,} parts.", node.at)
        yield
        self._depth -= 1


def check_metadata(asked: Collection[Name], known: Collection[str]) -> None:
    for name in asked:
        if fold(name.name) not in map(fold, known):
            raise SqlError(f"messages have no metadata {name.name!r}. {suggest(name.name, known)}", name.at)
