"""Decides which component limits the flow, and says why.

Being busy is not enough: a sink that writes whatever has come, or an async bolt with one call always
under way, is busy all the time and keeps up. A bolt is the limit only if others wait for it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from statistics import fmean

from msgspec import Struct

from cluster.web.metrics.rates import Reading

# Shares of the time.
_BUSY = 0.8
_SOMETIMES = 0.2
_MOSTLY = 0.5

Readings = Mapping[str, Reading]
Waits = Mapping[str, float]
Sources = Mapping[str, Sequence[str]]
"""Each component's sources, which come before it."""


class Cause(StrEnum):
    STUCK = "stuck"
    OUTAGE = "outage"
    SILENT = "silent"
    BUSY = "busy"
    HOT_TASK = "hot task"
    HOLDING = "holding"
    SHARED_CORE = "shared core"
    SOURCE = "source"
    SPREAD = "spread"


_ADVICE = {
    Cause.STUCK: "Its stack shows where. Give that call a timeout.",
    Cause.OUTAGE: "The flow resumes by itself when that is over.",
    Cause.SILENT: "Its worker is restarting, paused, or in a call that holds the GIL.",
    Cause.BUSY: "Raise its parallelism, or do less per tuple. If it computes, add workers too.",
    Cause.HOT_TASK: "More tasks will not help. Spread the keys, or use partial_key_grouping.",
    Cause.HOLDING: "Ack sooner, or raise max_pending if it is set.",
    Cause.SHARED_CORE: "Add workers, and raise the parallelism to match.",
    Cause.SOURCE: "If its source has more to give, raise its parallelism.",
    Cause.SPREAD: "No bolt is at its limit, so look for a machine that is short of CPU, or a slow network.",
}


class Bottleneck(Struct):
    component: str
    cause: Cause
    evidence: str
    """It reads on from the component's name."""
    advice: str


def find_bottleneck(sources: Sources, readings: Readings) -> Bottleneck | None:
    readings = {name: readings[name] for name in sources if name in readings}
    waits = {name: _waits_for(name, sources, readings) for name in readings}
    return (
        _halted(readings, waits)
        or _overworked(readings, waits)
        or _on_a_full_thread(readings)
        or _holding(readings, waits)
        or _slow_source(sources, readings)
        or _busiest_below_a_waiting_spout(sources, readings)
    )


def _above(name: str, sources: Sources) -> set[str]:
    above = set(sources[name])
    for each in reversed(list(sources)):
        above.update(sources[each] if each in above else ())
    return above


def _waits_for(name: str, sources: Sources, readings: Readings) -> float:
    """The share of time for which others waited: for room in its queue, or for their trees to finish."""
    senders = [task for each in readings.keys() & _above(name, sources) for task in readings[each].tasks]
    return max((max(task.at_limit, task.held_up.get(name, 0)) for task in senders), default=0.0)


def _halted(readings: Readings, waits: Waits) -> Bottleneck | None:
    for name, reading in reversed(list(readings.items())):
        for index, task in enumerate(reading.tasks):
            if task.is_stuck:
                return _found(name, Cause.STUCK, f"is in a call that has not returned, in {name}[{index}]")
            if task.outage:
                return _found(name, Cause.OUTAGE, f"is waiting out an outage: {task.outage.rstrip('.')}")
            if task.is_silent and waits[name] >= _MOSTLY:
                return _found(name, Cause.SILENT, f"sends no news of {name}[{index}], {_waited(waits[name])}")
    return None


def _overworked(readings: Readings, waits: Waits) -> Bottleneck | None:
    suspects = [name for name, it in readings.items() if it.capacity >= _BUSY and waits[name] >= _SOMETIMES]
    if not suspects:
        return None
    name = max(suspects, key=lambda name: readings[name].capacity + waits[name])
    loads, waited = [task.busy for task in readings[name].tasks], _waited(waits[name])
    hottest = loads.index(max(loads))
    busy, others = loads[hottest], loads[:hottest] + loads[hottest + 1 :]
    if others and fmean(others) < busy / 2:
        skew = f"{name}[{hottest}] is busy {busy:.0%} of the time and the others {fmean(others):.0%}"
        return _found(name, Cause.HOT_TASK, f"has a hot task: {skew}, {waited}")
    return _found(name, Cause.BUSY, f"is busy {busy:.0%} of the time, {waited}")


def _on_a_full_thread(readings: Readings) -> Bottleneck | None:
    threads: defaultdict[int, list[tuple[float, str]]] = defaultdict(list)
    for name, reading in readings.items():
        for task in reading.tasks:
            if task.shared_thread is not None:
                threads[task.shared_thread].append((task.busy, name))
    for tasks in threads.values():
        if (load := sum(busy for busy, _ in tasks)) >= _BUSY:
            busy, name = max(tasks)
            evidence = (
                f"takes {busy:.0%} of a core, which it and other quick tasks keep {min(load, 1):.0%} busy"
            )
            return _found(name, Cause.SHARED_CORE, evidence)
    return None


def _holding(readings: Readings, waits: Waits) -> Bottleneck | None:
    # One that cannot pass its tuples on holds them through no fault of its own.
    counts = {
        name: sum(task.held for task in it.tasks)
        for name, it in readings.items()
        if waits[name] >= _MOSTLY and it.back_pressure < _MOSTLY
    }
    if not any(counts.values()):
        return None
    name = max(counts, key=counts.__getitem__)
    return _found(name, Cause.HOLDING, f"holds {counts[name]:,} tuple(s) unacked, {_waited(waits[name])}")


def _slow_source(sources: Sources, readings: Readings) -> Bottleneck | None:
    for name, it in readings.items():
        if not sources[name] and it.capacity >= _BUSY and it.throughput:
            return _found(name, Cause.SOURCE, f"is busy {it.capacity:.0%} of the time, and the bolts keep up")
    return None


def _busiest_below_a_waiting_spout(sources: Sources, readings: Readings) -> Bottleneck | None:
    for spout, reading in readings.items():
        if not sources[spout] and reading.back_pressure >= _BUSY:
            loads = [(it.capacity, name) for name, it in readings.items() if spout in _above(name, sources)]
            if loads:
                busy, name = max(loads)
                waited = f"{spout} waits {reading.back_pressure:.0%} of the time"
                return _found(name, Cause.SPREAD, f"is the busiest bolt, at {busy:.0%}, and {waited}")
    return None


def _found(component: str, cause: Cause, evidence: str) -> Bottleneck:
    return Bottleneck(component, cause, f"{evidence}.", _ADVICE[cause])


def _waited(share: float) -> str:
    return f"and those before it wait {share:.0%} of the time"
