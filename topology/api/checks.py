"""The builder's refusals. Each names the component and the likely slip."""

import copy
import inspect
import re
from annotationlib import Format
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from topology.api.columns import ColumnBolt
from topology.api.components import BatchBolt, Bolt, Component, Outputs, Spout
from topology.api.config import require_count, require_seconds
from topology.api.errors import GraphError, suggest
from topology.api.graph import Grouping, Subscription
from topology.api.operator import Operator
from topology.api.self_use import attributes_used, replaces_state, uses_state
from topology.api.tuples import DEFAULT_STREAM, Stream

# What Storm and streamparse call our methods. Such a method would silently never be called.
_FOREIGN_NAMES = {
    "nextTuple": "next_tuple",
    "process": "execute",
    "process_batch": "execute_batch",
    "process_tick": "tick",
}
# A spout's hook, a bolt's for the same moment, and the arguments of both.
_TWIN_HOOKS = (("open", "prepare", 1), ("close", "cleanup", 0))


def overrides(component: object, base: type, method: str) -> bool:
    return getattr(type(component), method) is not getattr(base, method)


def is_async(method: Any) -> bool:
    return inspect.iscoroutinefunction(method) or inspect.iscoroutinefunction(inspect.unwrap(method))


def has_fixed_outputs(component: Component) -> bool:
    return not overrides(component, Component, "declare_outputs")


def require_topology_name(name: object) -> None:
    # It becomes part of paths and URLs.
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise GraphError(
            f"A topology's name is up to 100 letters, digits, '_', '-' and '.', so {name!r} will not do."
        )


def require_spout(name: str, spout: object) -> None:
    _require_component(name, spout, Spout)
    assert isinstance(spout, Spout)
    _require_method(name, spout, Spout, "next_tuple")
    require_seconds(f"Spout {name!r}: commit_seconds", spout.commit_seconds)
    for method in ("open", "next_tuple", "ack", "fail", "commit", "tick", "close"):
        if is_async(getattr(type(spout), method)):
            raise GraphError(f"Spout {name!r}: {method} cannot be async. It should return at once.")
    if not spout.outputs and has_fixed_outputs(spout):
        raise GraphError(f'Spout {name!r} declares no fields. Add them, as in outputs = ["value"].')


def require_bolt(name: str, bolt: object) -> None:
    _require_component(name, bolt, Bolt)
    assert isinstance(bolt, Bolt)
    require_count(f"Bolt {name!r}: concurrency", bolt.concurrency)
    _require_sound_state(name, bolt)
    if isinstance(bolt, BatchBolt):
        _require_method(name, bolt, BatchBolt, "execute_batch")
        require_count(f"Bolt {name!r}: batch_size", bolt.batch_size)
        require_seconds(f"Bolt {name!r}: batch_seconds", bolt.batch_seconds)
        if not bolt.auto_ack:
            raise GraphError(
                f"Bolt {name!r}: a BatchBolt acks its batch on return, so drop auto_ack = False."
            )
    elif isinstance(bolt, ColumnBolt):
        _require_method(name, bolt, ColumnBolt, "transform")
    elif isinstance(bolt, Operator):
        _require_method(name, bolt, Operator, "process")
    else:
        _require_method(name, bolt, Bolt, "execute")


def _require_sound_state(name: str, bolt: Bolt) -> None:
    if bolt.stateful is not False and not isinstance(bolt, Operator) and replaces_state(bolt):
        raise GraphError(
            f"Bolt {name!r} sets self.state, which the engine provides: a durable mapping. "
            "Drop that line, or give your own attribute another name."
        )
    if bolt.state_seconds is not None:
        require_seconds(f"Bolt {name!r}: state_seconds", bolt.state_seconds)
    if not bolt.auto_ack and (uses_state(bolt) or bolt.ordered):
        raise GraphError(
            f"Bolt {name!r} keeps state or is ordered, so a tuple is acked once its effect is saved. "
            "Drop auto_ack = False, and keep in self.state what you would have held."
        )


def _require_component(name: str, component: object, base: type[Component]) -> None:
    if not isinstance(name, str) or not name or name.startswith("__") or not name.isprintable():
        raise GraphError(
            f"A component's name is text that does not start with '__', so {name!r} will not do."
        )
    if isinstance(component, type):
        raise GraphError(f"{name!r} is given the class {component.__name__}. Write {component.__name__}().")
    if not isinstance(component, base):
        slip = f"It must extend topology.{base.__name__}."
        if isinstance(component, Component):
            slip = "Use set_bolt." if base is Spout else "Use set_spout."
        elif callable(component):
            slip = "Wrap a function in Map, Filter or FlatMap."
        raise GraphError(f"{name!r} is a {type(component).__name__}, not a {base.__name__}. {slip}")
    if component.tick_seconds is not None:
        require_seconds(f"Component {name!r}: tick_seconds", component.tick_seconds)
        _require_method(name, component, Component, "tick")
    where = "open" if base is Spout else "prepare"
    _require_our_hooks(name, component, base, where)
    streams_of(name, component.outputs)
    try:
        copy.deepcopy(component)
    except Exception as error:
        raise GraphError(
            f"Each task of {name!r} needs its own copy, but it cannot be copied: {error}. "
            f"Make connections, files and locks in {where}(), not in __init__."
        ) from error


def _require_our_hooks(name: str, component: Component, base: type, start: str) -> None:
    what = f"Component {name!r} ({type(component).__name__})"
    is_started = overrides(component, base, start)
    if not is_started and _needs_arguments(getattr(component, "initialize", None)) == 2:
        raise GraphError(f"{what}: initialize would never be called. Write def {start}(self, context).")
    for spouts, bolts, arguments in _TWIN_HOOKS:
        ours, other = (spouts, bolts) if base is Spout else (bolts, spouts)
        if not overrides(component, base, ours) and _is_unused_hook(component, other, arguments):
            raise GraphError(f"{what}: {other} would never be called. In a {base.__name__} it is {ours}.")
    if _needs_arguments(getattr(component, start)) > 1:
        raise GraphError(f"{what}: {start} gets one argument. Write def {start}(self, context).")
    has_tick = overrides(component, Component, "tick") or hasattr(component, "process_tick")
    if has_tick and component.tick_seconds is None:
        raise GraphError(f"{what}: its tick would never be called. Say how often, as in tick_seconds = 1.")


def _is_unused_hook(component: Component, name: str, arguments: int) -> bool:
    method = getattr(component, name, None)
    is_hook = inspect.ismethod(method) and _needs_arguments(method) == arguments
    # One that a client class brings along was not meant for us.
    is_own = any(name in vars(base) for base in type(component).__mro__ if issubclass(base, Component))
    return is_hook and is_own and name not in attributes_used(component)


def _needs_arguments(method: object) -> int:
    if not inspect.ismethod(method):
        return 0
    # An annotation may name what is imported only for a type checker.
    parameters = inspect.signature(method, annotation_format=Format.STRING).parameters.values()
    return sum(it.kind is it.POSITIONAL_OR_KEYWORD and it.default is it.empty for it in parameters)


def _require_method(name: str, component: Component, base: type, method: str) -> None:
    what = f"Component {name!r} ({type(component).__name__})"
    if not overrides(component, base, method):
        slips = [old for old, new in _FOREIGN_NAMES.items() if new == method and hasattr(component, old)]
        hint = f" Rename {slips[0]} to {method}." if slips else ""
        if method == "execute" and hasattr(component, "execute_batch"):
            hint = " To use execute_batch, extend BatchBolt."
        raise GraphError(f"{what} has no {method} method.{hint}")
    function = getattr(component, method)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise GraphError(f"{what}: {method} yields, so its body would never run. Call self.emit instead.")


def streams_of(name: str, outputs: Outputs) -> dict[str, Stream]:
    declared = outputs if isinstance(outputs, Mapping) else {DEFAULT_STREAM: outputs} if outputs else {}
    for stream, fields in declared.items():
        if isinstance(fields, str):
            raise GraphError(f"Component {name!r}: fields are a list. Write [{fields!r}], not {fields!r}.")
        if not isinstance(fields, Sequence) or not fields or not all(isinstance(it, str) for it in fields):
            raise GraphError(f"Component {name!r}: stream {stream!r} needs a list of names, not {fields!r}.")
        field, count = Counter(fields).most_common(1)[0]
        if count > 1:
            raise GraphError(f"Component {name!r} declares the field {field!r} twice in stream {stream!r}.")
    return {stream: Stream(name, stream, tuple(fields)) for stream, fields in declared.items()}


def keys_of(bolt: str, fields: Sequence[str | Sequence[str]]) -> tuple[str, ...]:
    keys = tuple(key for each in fields for key in ([each] if isinstance(each, str) else each))
    if not keys:
        raise GraphError(
            f'Bolt {bolt!r} groups by no field. Name one, as in fields_grouping("source", "id").'
        )
    return keys


def stream_for(subscription: Subscription, streams: Mapping[str, Stream]) -> Stream:
    bolt, source = subscription.subscriber, subscription.source
    if not streams:
        raise GraphError(
            f"Bolt {bolt!r} subscribes to {source!r}, which declares no outputs. "
            'List its fields in its class, as in outputs = ["word"].'
        )
    if subscription.stream not in streams:
        hint = suggest(subscription.stream, streams)
        raise GraphError(f"Bolt {bolt!r}: {source!r} has no stream {subscription.stream!r}. {hint}")
    stream = streams[subscription.stream]
    for key in subscription.keys:
        if key not in stream.fields:
            hint = suggest(key, stream.fields)
            raise GraphError(f"Bolt {bolt!r} groups by {key!r}, but {source!r} has no such field. {hint}")
    return stream


def require_direct_streams_apart(subscriptions: Sequence[Subscription]) -> None:
    direct = {(it.source, it.stream): it for it in subscriptions if it.grouping is Grouping.DIRECT}
    for each in subscriptions:
        if each.grouping is not Grouping.DIRECT and (other := direct.get((each.source, each.stream))):
            raise GraphError(
                f"Stream {each.stream!r} of {each.source!r} is direct for {other.subscriber!r} but "
                f"{each.grouping} for {each.subscriber!r}. Give the direct subscribers their own stream."
            )
