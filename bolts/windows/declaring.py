"""Refuses, where it is written, a window or an aggregate that could not work."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bolts.windows.aggregates import Aggregate
from bolts.windows.collect import Collect
from topology.api.errors import GraphError, suggest
from topology.api.tuples import Stream

Fields = str | Sequence[str] | None


def field_names(argument: str, fields: Fields) -> tuple[str, ...]:
    names: Any = () if fields is None else (fields,) if isinstance(fields, str) else fields
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise GraphError(f"{argument} takes a field's name or a list of them, not {fields!r}.")
    return tuple(names)


def named_aggregates(aggregates: Mapping[str, Aggregate], *, merged: bool) -> dict[str, Aggregate]:
    if not isinstance(aggregates, Mapping) or not aggregates:
        raise GraphError(f'aggregates names each result, as in {{"mean": Avg("t")}}, not {aggregates!r}.')
    for name, aggregate in aggregates.items():
        if not isinstance(aggregate, Aggregate):
            raise GraphError(f'{name!r} needs an Aggregate, such as Count() or Sum("n"), not {aggregate!r}.')
        if isinstance(aggregate, Collect) and aggregate.field is None:
            raise GraphError(
                'Collect needs a field, as in Collect("price"). WindowedBolt gives whole tuples.'
            )
        _require_step(aggregate, "add", "fold", "add(self, state, value)")
        if merged:
            _require_step(aggregate, "merge", "combine", "merge(self, earlier, later) in this kind of window")
    return dict(aggregates)


def require_fields(stream: Stream, names: Iterable[str | None]) -> None:
    for name in names:
        if name is not None and name not in stream.fields:
            raise GraphError(f"{stream.source!r} has no field {name!r}. {suggest(name, stream.fields)}")


def distinct(outputs: Sequence[str]) -> Sequence[str]:
    for name, times in Counter(outputs).items():
        if times > 1:
            raise GraphError(f"it would emit two fields named {name!r}. Rename one of them.")
    return outputs


def _require_step(aggregate: Aggregate, step: str, batched: str, signature: str) -> None:
    """A built-in aggregate has the `batched` method in place of the `step` that users write."""
    owners = [next(it for it in type(aggregate).__mro__ if name in vars(it)) for name in (step, batched)]
    if owners == [Aggregate, Aggregate]:
        raise GraphError(f"{aggregate} needs a method {signature}.")
    if owners[1] is not Aggregate and not issubclass(owners[1], owners[0]):
        raise GraphError(
            f"{aggregate} extends a built-in aggregate, which would never call its {step}. "
            "Extend Aggregate, or change only result."
        )
