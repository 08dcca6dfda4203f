"""Declares a topology. Each mistake is refused at the line that makes it, where that can be known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Self

from topology.api import checks
from topology.api.components import Bolt, Spout
from topology.api.config import Config, require_count
from topology.api.errors import GraphError, suggest
from topology.api.graph import Chooser, Grouping, Node, Subscription, Topology
from topology.api.remembering import BY_CHANCE
from topology.api.tuples import DEFAULT_STREAM, Stream


class TopologyBuilder:
    def __init__(self, name: str, config: Config | None = None) -> None:
        checks.require_topology_name(name)
        if not isinstance(config, Config | None):
            raise GraphError(f"Topology {name!r}: the second argument is a Config(...), not {config!r}.")
        self._name = name
        self._config = config or Config()
        self._components: dict[str, tuple[Spout | Bolt, int]] = {}
        self._inputs: dict[str, list[Subscription]] = {}

    def set_spout(self, name: str, component: Spout, parallelism: int = 1) -> None:
        checks.require_spout(name, component)
        self._add(name, component, parallelism)

    def set_bolt(self, name: str, component: Bolt, parallelism: int = 1) -> BoltInputs:
        checks.require_bolt(name, component)
        self._add(name, component, parallelism)
        return BoltInputs(self, name)

    def create_topology(self) -> Topology:
        if not any(isinstance(component, Spout) for component, _ in self._components.values()):
            raise GraphError(f"Topology {self._name!r} has no spout. Add one with set_spout.")
        nodes: dict[str, Node] = {}
        for name in self._sources_first():
            component, parallelism = self._components[name]
            inputs = [checks.stream_for(each, nodes[each.source].streams) for each in self._inputs[name]]
            subscriptions = tuple(
                _keyed(component, *it) for it in zip(self._inputs[name], inputs, strict=True)
            )
            nodes[name] = Node(name, component, parallelism, subscriptions, self._streams(name, inputs))
        checks.require_direct_streams_apart([each for node in nodes.values() for each in node.inputs])
        return Topology(self._name, self._config, nodes)

    def _add(self, name: str, component: Spout | Bolt, parallelism: int) -> None:
        if name in self._components:
            raise GraphError(f"Two components are named {name!r}. Give each its own name.")
        require_count(f"The parallelism of {name!r}", parallelism)
        self._components[name] = (component, parallelism)
        self._inputs[name] = []

    def _subscribe(self, new: Subscription) -> None:
        inputs = self._inputs[new.subscriber]
        if any((old.source, old.stream) == (new.source, new.stream) for old in inputs):
            raise GraphError(
                f"Bolt {new.subscriber!r} subscribes twice to stream {new.stream!r} of {new.source!r}, "
                "so it would get each tuple twice."
            )
        inputs.append(new)
        # A source that is declared later, or whose fields follow from its inputs, is checked at the end.
        source, _ = self._components.get(new.source, (None, 0))
        if source is not None and checks.has_fixed_outputs(source):
            checks.stream_for(new, self._streams(new.source, []))

    def _streams(self, name: str, inputs: Sequence[Stream]) -> Mapping[str, Stream]:
        try:
            outputs = self._components[name][0].declare_outputs(inputs)
        except GraphError as error:
            raise GraphError(f"Component {name!r}: {error}") from None
        return checks.streams_of(name, outputs)

    def _sources_first(self) -> list[str]:
        for name, (component, _) in self._components.items():
            if isinstance(component, Bolt) and not self._inputs[name]:
                raise GraphError(
                    f"Bolt {name!r} has no input. Subscribe it, as in "
                    f'set_bolt({name!r}, ...).shuffle_grouping("a source").'
                )
            for each in self._inputs[name]:
                if each.source not in self._components:
                    hint = suggest(each.source, self._components)
                    raise GraphError(f"Bolt {name!r} subscribes to {each.source!r}, which is unknown. {hint}")
        sources = {name: [each.source for each in inputs] for name, inputs in self._inputs.items()}
        try:
            return list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            raise GraphError(
                f"The graph has a cycle, {' -> '.join(error.args[1])}, which back-pressure would lock. "
                "To feed results back, publish them to a broker and read them with a spout."
            ) from None


def _keyed(component: Spout | Bolt, subscription: Subscription, stream: Stream) -> Subscription:
    assert isinstance(component, Bolt)
    if subscription.grouping not in BY_CHANCE or (key := component.shuffle_key(stream)) is None:
        return subscription
    return replace(subscription, grouping=Grouping.FIELDS if key else Grouping.GLOBAL, keys=tuple(key))


class BoltInputs:
    """Subscribes a bolt to streams, and says which of its tasks gets each tuple. Calls chain."""

    def __init__(self, builder: TopologyBuilder, bolt: str) -> None:
        self._builder = builder
        self._bolt = bolt

    def shuffle_grouping(self, source: str, stream: str = DEFAULT_STREAM) -> Self:
        """Evenly over the tasks that have room, those in the same worker first."""
        return self._subscribe(source, stream, Grouping.SHUFFLE)

    def local_or_shuffle_grouping(self, source: str, stream: str = DEFAULT_STREAM) -> Self:
        """Like shuffle, but only over the tasks in the same worker, if there are any."""
        return self._subscribe(source, stream, Grouping.LOCAL_OR_SHUFFLE)

    def none_grouping(self, source: str, stream: str = DEFAULT_STREAM) -> Self:
        """Any task will do."""
        return self._subscribe(source, stream, Grouping.NONE)

    def fields_grouping(
        self, source: str, *fields: str | Sequence[str], stream: str = DEFAULT_STREAM
    ) -> Self:
        """Equal values of these fields always go to the same task."""
        return self._subscribe(source, stream, Grouping.FIELDS, checks.keys_of(self._bolt, fields))

    def partial_key_grouping(
        self, source: str, *fields: str | Sequence[str], stream: str = DEFAULT_STREAM
    ) -> Self:
        """Each key goes to the less used of two tasks, which evens out skewed keys."""
        return self._subscribe(source, stream, Grouping.PARTIAL_KEY, checks.keys_of(self._bolt, fields))

    def all_grouping(self, source: str, stream: str = DEFAULT_STREAM) -> Self:
        """Every task gets every tuple."""
        return self._subscribe(source, stream, Grouping.ALL)

    def global_grouping(self, source: str, stream: str = DEFAULT_STREAM) -> Self:
        """The first task gets every tuple."""
        return self._subscribe(source, stream, Grouping.GLOBAL)

    def direct_grouping(self, source: str, stream: str = DEFAULT_STREAM) -> Self:
        """The emitter names the task, with `emit(task=)`."""
        return self._subscribe(source, stream, Grouping.DIRECT)

    def custom_grouping(self, source: str, choose: Chooser, stream: str = DEFAULT_STREAM) -> Self:
        """`choose(tup, tasks)` returns the one or several of `tasks` that get the tuple."""
        if not callable(choose):
            raise GraphError(f"Bolt {self._bolt!r}: custom_grouping takes a function choose(tup, tasks).")
        return self._subscribe(source, stream, Grouping.CUSTOM, chooser=choose)

    def _subscribe(
        self,
        source: str,
        stream: str,
        grouping: Grouping,
        keys: tuple[str, ...] = (),
        chooser: Chooser | None = None,
    ) -> Self:
        if not isinstance(source, str):
            raise GraphError(f"Bolt {self._bolt!r}: a grouping takes its source's name, not {source!r}.")
        self._builder._subscribe(Subscription(self._bolt, source, stream, grouping, keys, chooser))
        return self
