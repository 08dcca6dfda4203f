"""The decision alone, on made-up rates for source -> middle -> sink."""

from cluster.web.metrics.bottleneck import Cause, find_bottleneck
from cluster.web.metrics.rates import TaskRates, reading_of

SOURCES = {"source": [], "middle": ["source"], "sink": ["middle"]}


def task(**rates):
    return TaskRates(task=0, **{"throughput": 100.0, "busy": 0.02} | rates)


def find(sources=SOURCES, **given):
    tasks = {name: given.get(name, task()) for name in sources}
    readings = {name: reading_of(it if isinstance(it, list) else [it], []) for name, it in tasks.items()}
    return find_bottleneck(sources, readings)


def verdict(**given):
    found = find(**given)
    return found and (found.component, found.cause)


def waiting_for(name, **rates):
    return task(held_up={name: 0.95}, **rates)


def test_a_flow_that_keeps_up_has_none():
    assert verdict() is None
    assert verdict(source=task(held_up={"middle": 0.6}), middle=task(busy=0.6)) is None
    assert find_bottleneck(SOURCES, {}) is None


def test_a_slow_bolt():
    found = find(source=waiting_for("middle"), middle=task(busy=0.99))
    assert (found.component, found.cause) == ("middle", Cause.BUSY)
    assert found.evidence == "is busy 99% of the time, and those before it wait 95% of the time."


def test_a_slow_sink_and_not_the_bolt_that_it_holds_up():
    chain = {"source": waiting_for("middle"), "middle": waiting_for("sink", queued=5000, held=10)}
    assert verdict(**chain, sink=task(busy=1.0, held=1000)) == ("sink", Cause.BUSY)


def test_a_bolt_that_is_always_busy_counts_only_once_others_wait():
    """As an async bolt is with one call under way, or a sink that writes whatever has come."""
    assert verdict(source=task(held_up={"middle": 0.01}), middle=task(busy=1.0)) is None
    assert verdict(source=waiting_for("middle"), middle=task(busy=1.0)) == ("middle", Cause.BUSY)


def test_a_slow_bolt_behind_max_pending_whose_queue_never_fills():
    assert verdict(source=task(at_limit=0.9), sink=task(busy=0.95)) == ("sink", Cause.BUSY)


def test_a_holder_of_manual_acks_counts_once_the_spout_is_at_its_limit():
    assert verdict(middle=task(held=500), sink=task(held=3)) is None
    found = verdict(source=task(at_limit=0.9), middle=task(held=500), sink=task(held=3))
    assert found == ("middle", Cause.HOLDING)


def test_a_limit_on_another_branch_blames_nobody_here():
    sources = SOURCES | {"other": []}
    assert verdict(sources=sources, other=task(at_limit=1.0), middle=task(busy=1.0, held=9)) is None


def test_a_spout_that_mostly_waits_is_never_said_to_keep_up():
    found = verdict(source=waiting_for("middle"), middle=task(busy=0.3), sink=task(busy=0.6))
    assert found == ("sink", Cause.SPREAD)


def test_an_outage_or_a_stuck_call_comes_before_being_busy():
    slow = {"source": waiting_for("middle"), "middle": task(busy=1.0)}
    assert "connection refused" in find(**slow, sink=task(outage="connection refused")).evidence
    assert verdict(**slow, sink=task(outage="connection refused")) == ("sink", Cause.OUTAGE)
    assert verdict(**slow, sink=[task(), task(is_stuck=True)]) == ("sink", Cause.STUCK)


def test_one_hot_task_of_several():
    found = find(source=waiting_for("middle"), middle=[task(busy=0.1), task(busy=0.98), task(busy=0.2)])
    assert found.cause is Cause.HOT_TASK
    assert "middle[1] is busy 98% of the time and the others 15%" in found.evidence
    even = [task(busy=0.9), task(busy=0.98), task(busy=0.7)]
    assert verdict(source=waiting_for("middle"), middle=even) == ("middle", Cause.BUSY)


def test_a_silent_worker_counts_only_if_others_wait_for_it():
    assert verdict(middle=task(is_silent=True)) is None
    assert verdict(source=waiting_for("middle"), middle=task(is_silent=True)) == ("middle", Cause.SILENT)


def test_quick_tasks_that_fill_one_thread_between_them():
    loads = {"source": 0.3, "middle": 0.5, "sink": 0.15}
    together = {name: task(busy=busy, shared_thread=0) for name, busy in loads.items()}
    assert verdict(**together) == ("middle", Cause.SHARED_CORE)
    assert verdict(**{name: task(busy=busy) for name, busy in loads.items()}) is None


def test_a_busy_spout_unless_it_only_waits_for_messages():
    assert verdict(source=task(busy=0.97)) == ("source", Cause.SOURCE)
    assert verdict(source=task(busy=0.97, throughput=0.0)) is None
