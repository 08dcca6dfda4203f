"""A checked topology: components, their streams, and who subscribes to what."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from topology.api.components import Bolt, Spout
from topology.api.config import Config, require_count
from topology.api.errors import GraphError, suggest
from topology.api.remembering import Layout, Remembering
from topology.api.tuples import Stream, Tuple

# A root's id has 11 bits for the task that owns it.
MAX_TASKS = 2048

Chooser = Callable[[Tuple, Sequence[int]], Iterable[int] | int]


class Grouping(StrEnum):
    SHUFFLE = "shuffle"
    LOCAL_OR_SHUFFLE = "local_or_shuffle"
    NONE = "none"
    FIELDS = "fields"
    PARTIAL_KEY = "partial_key"
    ALL = "all"
    GLOBAL = "global"
    DIRECT = "direct"
    CUSTOM = "custom"


@dataclass(frozen=True)
class Subscription:
    subscriber: str
    source: str
    stream: str
    grouping: Grouping
    keys: tuple[str, ...] = ()
    chooser: Chooser | None = None


@dataclass(frozen=True)
class Node:
    name: str
    component: Spout | Bolt
    parallelism: int
    inputs: tuple[Subscription, ...]
    streams: Mapping[str, Stream]


@dataclass(frozen=True)
class Topology:
    name: str
    config: Config
    nodes: Mapping[str, Node]
    """Sources come before their subscribers."""

    def __post_init__(self) -> None:
        count = sum(node.parallelism for node in self.nodes.values())
        if count > MAX_TASKS:
            raise GraphError(f"Topology {self.name!r} has {count} tasks, and the limit is {MAX_TASKS}.")
        self.remembering.check()
        self._require_sole_use()

    @cached_property
    def remembering(self) -> Remembering:
        return Remembering(self)

    def layout_of(self, name: str) -> Layout:
        node = self.nodes[name]
        return Layout.of(_describe(node, self.remembering), node.parallelism)

    @cached_property
    def tasks(self) -> list[Node]:
        """Each task's node, by task id."""
        return [node for node in self.nodes.values() for _ in range(node.parallelism)]

    @cached_property
    def task_ids(self) -> dict[str, range]:
        ids, first = {}, 0
        for node in self.nodes.values():
            ids[node.name] = range(first, first + node.parallelism)
            first += node.parallelism
        return ids

    @property
    def worker_count(self) -> int:
        """As configured, but with no worker left empty."""
        return min(self.config.workers, len(self.tasks))

    def worker_of(self, task: int) -> int:
        """Tasks are dealt in turn, so each component is spread over the workers."""
        return task % self.worker_count

    def stream_of(self, subscription: Subscription) -> Stream:
        return self.nodes[subscription.source].streams[subscription.stream]

    def subscriptions_to(self, source: str) -> list[Subscription]:
        return [each for node in self.nodes.values() for each in node.inputs if each.source == source]

    def resized(self, workers: int | None = None, parallelism: Mapping[str, int] | None = None) -> Topology:
        nodes = dict(self.nodes)
        for name, count in (parallelism or {}).items():
            if name not in nodes:
                raise GraphError(f"Topology {self.name!r} has no component {name!r}. {suggest(name, nodes)}")
            require_count(f"The parallelism of {name!r}", count)
            nodes[name] = replace(nodes[name], parallelism=count)
        config = self.config if workers is None else replace(self.config, workers=workers)
        return Topology(self.name, config, nodes)

    def _require_sole_use(self) -> None:
        for thing in {node.component.sole_use for node in self.nodes.values()} - {None}:
            users = {task: it.name for task, it in enumerate(self.tasks) if it.component.sole_use == thing}
            if len(set(map(self.worker_of, users))) > 1:
                raise GraphError(
                    f"Only one process can have {thing} open, but the tasks of "
                    f"{' and '.join(map(repr, dict.fromkeys(users.values())))} would be in several workers. "
                    "Use Config(workers=1), or a file for each."
                )

    def describe(self) -> dict[str, Any]:
        """The graph as JSON data. It leaves out the components' settings, which may hold secrets."""
        return {
            "name": self.name,
            "config": asdict(self.config) | {"guarantee": self.config.guarantee.value},
            "components": [_describe(node, self.remembering) for node in self.nodes.values()],
        }


def _describe(node: Node, remembering: Remembering) -> dict[str, Any]:
    return {
        "name": node.name,
        "kind": "spout" if isinstance(node.component, Spout) else "bolt",
        "class": type(node.component).__name__,
        "parallelism": node.parallelism,
        "local_files": node.component.writes_local_files,
        "keeps": node.name in remembering.keepers,
        "single_task": remembering.obstacle_to_parallelism(node),
        "streams": {name: list(stream.fields) for name, stream in node.streams.items()},
        "inputs": [
            {"source": it.source, "stream": it.stream, "grouping": it.grouping.value, "keys": list(it.keys)}
            for it in node.inputs
        ],
    }
