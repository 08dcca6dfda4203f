"""Sums up the workers' reports for a person."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, structs

from topology.api.reports import Counters, TaskReport

# One dead letter among the first two messages says little.
_FEWEST_DEAD_FOR_ALARM = 3


class ComponentStatus(Struct, kw_only=True):
    kind: str
    tasks: int
    counters: Counters
    pending: int
    queued: int
    gauges: dict[str, float]
    outage: str | None
    last_error: str | None
    last_traceback: str | None
    stuck: dict[int, str]
    """By task id, the stack of a call that has not returned for a long time."""


class Status(Struct, kw_only=True):
    healthy: bool
    problems: list[str]
    components: dict[str, ComponentStatus]


def add_counters(all_counters: Iterable[Counters]) -> Counters:
    return Counters(*map(sum, zip(*map(structs.astuple, all_counters), strict=True)))


def fail_seldom(bolts: Iterable[tuple[int, int]]) -> bool:
    """Takes each bolt's failed and executed tuples. A message of a hundred is not lost with three of them."""
    return 0 < sum(failed / max(executed, 1) for failed, executed in bolts) <= 0.5


def summarize(reports: Iterable[TaskReport]) -> Status:
    by_component: dict[str, list[TaskReport]] = {}
    for report in sorted(reports, key=lambda report: report.task):
        by_component.setdefault(report.component, []).append(report)
    components = {name: _component(tasks) for name, tasks in by_component.items()}
    ailments = [text for name, tasks in by_component.items() for text in _ailments(name, tasks)]
    ailments += [text for name in _suspects(by_component) if (text := _alarm(name, by_component[name]))]
    timeouts = [
        f"timeout: bolt {name!r} held {each.counters.timed_out} tuple(s) and neither acked nor failed them"
        for name, each in components.items()
        if each.kind == "bolt" and each.counters.timed_out
    ]
    return Status(healthy=not ailments, problems=ailments + timeouts, components=components)


def _component(tasks: Sequence[TaskReport]) -> ComponentStatus:
    gauges: Counter[str] = Counter()
    for task in tasks:
        gauges.update(task.gauges)
    erring = next((task for task in tasks if task.last_error), tasks[0])
    return ComponentStatus(
        kind="spout" if tasks[0].is_spout else "bolt",
        tasks=len(tasks),
        counters=add_counters(task.counters for task in tasks),
        pending=sum(task.pending for task in tasks),
        queued=sum(task.queued for task in tasks),
        gauges=dict(gauges),
        outage=next((task.outage for task in tasks if task.outage), None),
        last_error=erring.last_error,
        last_traceback=erring.last_traceback,
        stuck={task.task: task.stuck for task in tasks if task.stuck},
    )


def _ailments(name: str, tasks: Sequence[TaskReport]) -> list[str]:
    found = [f"outage: {name!r} is waiting: {reason}" for reason in {it.outage for it in tasks if it.outage}]
    found += [
        f"stuck: task {it.task} of {name!r} is in a call that has not returned" for it in tasks if it.stuck
    ]
    return found


def _suspects(by_component: Mapping[str, Sequence[TaskReport]]) -> list[str]:
    failures = [
        (sum(it.recently_failed for it in tasks), sum(it.recently_executed for it in tasks))
        for tasks in by_component.values()
    ]
    if not fail_seldom(failures):
        return list(by_component)
    spouts = [name for name, tasks in by_component.items() if tasks[0].is_spout]
    return spouts if len(spouts) > 1 else []  # All of a small source can be a few of a bolt's tuples.


def _alarm(name: str, tasks: Sequence[TaskReport]) -> str | None:
    dead, done = sum(it.recently_dead for it in tasks), sum(it.recently_done for it in tasks)
    if dead >= _FEWEST_DEAD_FOR_ALARM and dead * 2 > done:
        return f"dead letters: most messages of {name!r} end there ({dead} for the last {done})"
    return None
