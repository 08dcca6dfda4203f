"""Notices a list or dict on a component's class, which its tasks share though each has its own copy."""

from collections.abc import MutableMapping, MutableSequence, MutableSet
from inspect import getattr_static

from topology.api.components import Component
from topology.api.graph import Topology
from topology.api.self_use import attributes_used

_CONTAINERS = (MutableSequence, MutableSet, MutableMapping)


def shared_containers(topology: Topology, component: Component) -> list[str]:
    """Those of a component that has started. One that has items by then is taken for a constant."""
    kind = type(component)
    if sum(node.parallelism for node in topology.nodes.values() if type(node.component) is kind) < 2:
        return []
    inherited = attributes_used(component) - vars(component).keys()
    values = {name: getattr_static(kind, name, None) for name in inherited}
    return sorted(name for name, value in values.items() if isinstance(value, _CONTAINERS) and not value)
