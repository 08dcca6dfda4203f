"""Which components remember tuples, what that asks of the others, and which graphs would go wrong."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

from topology.api.columns import ColumnBolt
from topology.api.components import BatchBolt, Bolt, Spout
from topology.api.config import Guarantee
from topology.api.errors import GraphError
from topology.api.operator import Operator
from topology.api.self_use import calls_hash, may_accumulate, uses_state

if TYPE_CHECKING:
    from topology.api.graph import Node, Subscription, Topology

BY_CHANCE = ("shuffle", "local_or_shuffle", "none", "partial_key")
"""The groupings under which a tuple's values do not decide its task."""


class Layout(NamedTuple):
    """How a component's keys are spread."""

    tasks: int
    width: int
    """How many of a key's first items choose its task. With 0, nothing does."""

    @classmethod
    def of(cls, described: Mapping[str, Any], parallelism: int) -> Layout:
        if parallelism == 1 or all(it["grouping"] == "global" for it in described["inputs"]):
            return cls(1, 0)
        widths = {len(it["keys"]) for it in described["inputs"] if it["grouping"] != "all"}
        return cls(parallelism, widths.pop() if len(widths) == 1 else 0)


class Remembering:
    """A keeper commits what it has seen, its state and its emits together. Its emits begin new trees."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self.stateful: set[str] = set()
        self.keepers: set[str] = set()
        self.ordered: set[str] = set()
        self.rememberers: set[str] = set()
        """Those that must know a replay: keepers, and sinks that keep EXACTLY_ONCE or skip older rows."""
        self.skip_older: set[str] = set()
        """The sinks that can go by the source's order, and leave out a row that a later one has overtaken."""
        self.audience: dict[str, set[str]] = {}
        """The rememberers that get each component's tuples, or their children, with no keeper between."""
        for node in reversed(list(topology.nodes.values())):
            below = {each.subscriber for each in topology.subscriptions_to(node.name)}
            further = (self.audience[name] for name in below - self.keepers)
            self.audience[node.name] = (below & self.rememberers).union(*further)
            if isinstance(node.component, Bolt):
                self._classify(node.name, node.component)

    def feeds_order(self, name: str) -> bool:
        return bool(self.audience[name] & self.ordered)

    def is_located(self, name: str) -> bool:
        """Whether it is a spout whose own positions will identify its messages."""
        component = self._topology.nodes[name].component
        return bool(self.audience[name]) and isinstance(component, Spout) and _locates(component)

    def numbers_across_streams(self, name: str) -> bool:
        """Whether its tuples' numbers must rise from emit to emit, whichever streams they are on."""
        by_stream: defaultdict[str, set[object]] = defaultdict(set)
        for each in self._topology.subscriptions_to(name):
            by_stream[each.stream] |= self._sorters(each)
        return self.is_located(name) or any(a & b for a, b in combinations(by_stream.values(), 2))

    def _sorters(self, subscription: Subscription) -> set[object]:
        """Where its tuples are compared by number: at an upsert, or on one input of an ordered bolt."""
        name = subscription.subscriber
        if name in self.skip_older:
            return {name}
        if name in self.ordered:
            return {(name, subscription.source, subscription.stream)}
        if name in self.keepers or not self.audience[name]:
            return set()
        return set().union(*map(self._sorters, self._topology.subscriptions_to(name)))

    def origins(self, name: str) -> set[str]:
        """The components whose lanes can be in this one's output, itself among them."""
        inputs = () if name in self.keepers else self._topology.nodes[name].inputs
        return {name}.union(*(self.origins(each.source) for each in inputs))

    def reaches(self, name: str, tasks: Iterable[int]) -> bool:
        """Whether a tuple of this component's trees can get to one of `tasks`. A tree ends at a keeper."""
        below: set[str] = set()
        for node in self._topology.nodes.values():
            senders = {name} | (below - self.keepers)
            if any(each.source in senders for each in node.inputs):
                below.add(node.name)
        return any(self._topology.tasks[task].name in below for task in tasks)

    def check(self) -> None:
        for node in self._topology.nodes.values():
            if (obstacle := self.obstacle_to_parallelism(node)) and node.parallelism > 1:
                raise GraphError(obstacle)
            if self._topology.config.guarantee is Guarantee.EXACTLY_ONCE and (why := self._repeats(node)):
                raise GraphError(f"EXACTLY_ONCE cannot be kept: {node.name!r} {why}")

    def obstacle_to_parallelism(self, node: Node) -> str | None:
        if node.name not in self.stateful:
            return None
        cannot = f"Bolt {node.name!r} keeps state, so it cannot have several tasks"
        for each in node.inputs:
            if isinstance(node.component, Operator) and each.grouping != "global":
                wanted = tuple(node.component.key_fields(self._topology.stream_of(each)))
                if not wanted:
                    return f"{cannot} unless it has a key. Give it one, or set its parallelism to 1."
                if each.grouping != "fields" or each.keys != wanted[: len(each.keys)]:
                    arguments = ", ".join(map(repr, (each.source, *wanted)))
                    return f"{cannot} unless it is grouped by its key. Use fields_grouping({arguments})."
            elif calls_hash(each.chooser):
                return (
                    f"{cannot} under a grouping that calls hash(): for text, that differs in each process. "
                    "Use fields_grouping, or zlib.crc32."
                )
            elif each.grouping in BY_CHANCE:
                return (
                    f"{cannot} under {each.grouping}_grouping: each would see only a part of a key's tuples. "
                    f'Use fields_grouping({each.source!r}, "the key\'s field").'
                )
        if len({len(each.keys) for each in node.inputs if each.grouping in ("fields", "global")}) > 1:
            return f"{cannot} while its inputs are grouped in different ways. Group each by the same key."
        return None

    def _classify(self, name: str, bolt: Bolt) -> None:
        if uses_state(bolt):
            self.stateful.add(name)
        # A batch is never made up the same way twice, so what it emitted is kept and not computed again.
        rebatches = isinstance(bolt, BatchBolt) and not bolt.forwards and bool(self.audience[name])
        if name in self.stateful or bolt.ordered or rebatches:
            self.keepers.add(name)
            if bolt.ordered or self.feeds_order(name):
                self.ordered.add(name)
        guarantee = self._topology.config.guarantee
        is_exact = bolt.skips_repeats and guarantee is Guarantee.EXACTLY_ONCE
        if bolt.skips_older and guarantee is not Guarantee.AT_MOST_ONCE and self._follows_sources(name):
            self.skip_older.add(name)
        if name in self.keepers or is_exact or name in self.skip_older:
            self.rememberers.add(name)

    def _follows_sources(self, name: str) -> bool:
        """Whether a later message always makes a newer input. A count in memory is newest when it is last."""
        for each in self._topology.nodes[name].inputs:
            above = self._topology.nodes[each.source].component
            if isinstance(above, Spout) or uses_state(above) or above.ordered:
                continue
            if _goes_by_arrival(above) or not self._follows_sources(each.source):
                return False
        return True

    def _repeats(self, node: Node) -> str | None:
        component = node.component
        if isinstance(component, Spout):
            if self.audience[node.name] and not _locates(component):
                return "does not say where its messages are, so a restart would repeat them. Add locate(id)."
        elif component.repeats_writes:
            return "writes where a repeat cannot be recognised. Move it to a topology that is AT_LEAST_ONCE."
        elif self.audience[node.name] and node.name not in self.keepers:
            if not component.auto_ack:
                return "acks by hand, so a replay may not emit the same tuples. Drop auto_ack = False."
            if component.tick_seconds and not component.skips_repeats:
                return "has ticks and no state, so a crash would lose what it holds. Keep that in self.state."
        return None


def _goes_by_arrival(bolt: Bolt) -> bool:
    if isinstance(bolt, BatchBolt):
        return not bolt.forwards
    return not isinstance(bolt, ColumnBolt) and may_accumulate(bolt)


def _locates(spout: Spout) -> bool:
    return (type(spout).locate, type(spout).locate_many) != (Spout.locate, Spout.locate_many)
