"""A window's own code meets an outage: the flow waits, and nothing is lost, late or done twice."""

from collections import Counter
from functools import partial
from itertools import product
from random import Random

import pytest

from bolts import (
    Aggregate,
    Count,
    CountWindow,
    Hopping,
    Running,
    Session,
    Sliding,
    Sum,
    Tumbling,
    Window,
    WindowedBolt,
)
from bolts import Collect as Values
from spouts import IterableSpout
from tests.support.components import Collect, chain
from tests.windows.batch import AGGREGATES, expected, summary
from tests.windows.driver import Driver
from tests.windows.test_in_the_engine import SECONDS, WindowRun
from topology import Guarantee, Unavailable
from topology.testing import Simulation

ROWS = [["ab"[n % 2], n, n] for n in range(200)]
MERGING = [Hopping(10, 5), Sliding(5), Session(5), CountWindow(4, 2)]


class Service:
    """Refuses while it is down, and every so many calls."""

    def __init__(self, every=0):
        self.is_down, self.calls, self.every = False, 0, every

    def __deepcopy__(self, memo):
        return self

    def __call__(self, value):
        self.calls += 1
        if self.is_down or (self.every and self.calls % self.every == 0):
            raise ConnectionError("refused")
        return value


class Total(Aggregate):
    def __init__(self, adding=int, merging=int, reading=int):
        super().__init__("v")
        self.adding, self.merging, self.reading = adding, merging, reading

    def start(self):
        return 0

    def add(self, state, value):
        return state + self.adding(value)

    def merge(self, earlier, later):
        return self.merging(earlier + later)

    def result(self, state):
        return self.reading(state)


def simulate(bolt, **config):
    return Simulation(chain(IterableSpout(ROWS, ["k", "ts", "v"]), bolt, **config))


def results(bolt):
    with simulate(bolt) as sim:
        assert sim.run().dead_letters == []
        return sim.emitted("bolt0")


@pytest.mark.parametrize(
    ("guarantee", "is_killed"),
    [(Guarantee.AT_LEAST_ONCE, False), (Guarantee.AT_LEAST_ONCE, True), (Guarantee.AT_MOST_ONCE, False)],
)
def test_the_flow_waits_for_a_windows_function(guarantee, is_killed):
    service = Service()
    service.is_down = True
    bolt = WindowedBolt(Tumbling(10), lambda it: [[service(len(it))]], outputs=["n"], **SECONDS)
    with simulate(bolt, guarantee=guarantee, max_attempts=1) as sim:
        sim.advance(100)
        assert "refused" in "".join(sim.status().problems) and service.calls < 100
        service.is_down = False
        if is_killed:
            sim.kill_worker()
        assert (sim.run().emitted("bolt0"), sim.dead_letters) == ([(10,)] * 20, [])


def test_only_the_window_that_met_it_is_tried_again_though_the_others_fill_the_room_below():
    service, executed = Service(every=7), Counter()

    def execute(window):
        executed[window[0].ts] += 1
        yield from [[window[0].ts]] * 100
        service(None)

    bolt = WindowedBolt(Tumbling(1), execute, outputs=["n"], lateness=1000, **SECONDS)
    with Simulation(chain(IterableSpout(ROWS, ["k", "ts", "v"]), bolt, Collect())) as sim:
        assert sim.run().component("bolt1").seen == [n for n in range(200) for _ in range(100)]
    assert executed.total() == 200 + service.calls // 7


def test_a_window_is_tried_again_with_its_tuples_as_they_were():
    service = Service(every=2)
    bolt = WindowedBolt(Tumbling(1), lambda it: [[service(it[0].v.pop())]], outputs=["n"], **SECONDS)
    with Simulation(chain(IterableSpout([[n, [n]] for n in range(5)], ["ts", "v"]), bolt)) as sim:
        assert sim.run().emitted("bolt0") == [(n,) for n in range(5)]


@pytest.mark.parametrize(
    ("shape", "step"),
    [
        (Tumbling(10), "adding"),
        (Tumbling(10), "reading"),
        *product(MERGING, ["adding", "merging", "reading"]),
    ],
    ids=str,
)
def test_an_aggregate_waits_too(shape, step):
    def window(**steps):
        return Window(shape, key="k", aggregates={"total": Total(**steps)}, **SECONDS)

    service = Service()
    service.is_down = True
    with simulate(window(**{step: service})) as sim:
        sim.advance(5)
        assert service.calls > 1
        service.is_down = False
        assert (sorted(sim.run().emitted("bolt0")), sim.dead_letters) == (sorted(results(window())), [])


@pytest.mark.parametrize("step", ["adding", "reading"])
def test_a_service_that_fails_now_and_then_lets_every_row_through_once(step):
    running = Running(key="k", aggregates={"total": Total(**{step: Service(every=5)})})
    assert dict(results(running)) == {"a": sum(range(0, 200, 2)), "b": sum(range(1, 200, 2))}


def test_rows_that_are_tried_again_are_not_late():
    window = Window(Tumbling(2), aggregates={"total": Total(adding=Service(every=30))}, **SECONDS)
    assert [row[-1] for row in results(window)] == [2 * n + 1 for n in range(0, 200, 2)]


def test_lanes_that_paused_together_still_wait_for_each_other_after_an_outage():
    service = Service()
    window = Window(Tumbling(10), aggregates={"total": Total(adding=service)}, **SECONDS)
    driver = Driver(window, lanes=(0, 1)).feed(["a", 1, 1]).feed(["b", 1, 1], lane=1).wait(60)
    driver.feed(["a", 100, 1])
    service.is_down = True
    with pytest.raises(ConnectionError):
        driver.feed(["a", 101, 1])
    service.is_down = False
    driver.advance().feed(["a", 101, 1]).feed(["b", 2, 1], lane=1).end()
    assert (driver.rows, driver.reasons) == ([(0, 10, 3), (100, 110, 2)], [])


@pytest.mark.parametrize("shape", [*MERGING, Hopping(60, 2), Sliding(60), CountWindow(150, 70)], ids=repr)
@pytest.mark.parametrize("step", ["merging", "reading"])
def test_many_windows_that_close_together_get_past_a_service_that_fails_now_and_then(shape, step):
    def window(**steps):
        aggregates = {"total": Total(**steps)} | ({"all": Values("v")} if shape in MERGING else {})
        return Window(shape, key="k", aggregates=aggregates, lateness=1000, **SECONDS)

    assert results(window(**{step: Service(every=20)})) == results(window())


@pytest.mark.parametrize("shape", [*MERGING, CountWindow(50)], ids=repr)
@pytest.mark.parametrize("is_killed", [False, True])
def test_nothing_is_saved_with_a_merge_left_undone(shape, is_killed):
    def window(**steps):
        timing = {} if isinstance(shape, CountWindow) else SECONDS
        return Window(shape, key="k", aggregates={"total": Total(**steps), "all": Values("v")}, **timing)

    service = Service()
    service.is_down = True
    with simulate(window(merging=service)) as sim:
        sim.advance(30)
        assert "refused" in "".join(sim.status().problems)
        service.is_down = False
        if is_killed:
            sim.kill_worker()
        assert (sorted(sim.run().emitted("bolt0")), sim.dead_letters) == (sorted(results(window())), [])


@pytest.mark.parametrize(("built_in", "total"), [(Sum, sum(range(200))), (Count, 200)])
@pytest.mark.parametrize("bolt", [Running, partial(Window, Tumbling(1000), **SECONDS)])
def test_the_result_of_an_extended_built_in_waits_too(built_in, total, bolt):
    service = Service()
    service.is_down = True

    class Converted(built_in):
        def result(self, state):
            return service(super().result(state))

    with simulate(bolt(aggregates={"total": Converted("v")})) as sim:
        sim.advance(5)
        service.is_down = False
        assert (sim.run().emitted("bolt0")[-1][-1], sim.dead_letters) == (total, [])


@pytest.mark.parametrize("seed", range(4))
def test_outages_among_kills_replays_and_rebalances(seed):
    dice, shape = Random(seed), Hopping(10, 5)

    def execute(window):
        if dice.random() < 0.2:
            raise Unavailable("down")
        return [[window.key, window.start, window.end, *summary(list(map(tuple, window)))]]

    outputs = ["k", "start", "end", *AGGREGATES]
    run = WindowRun(
        seed, WindowedBolt(shape, execute, outputs=outputs, key="k", lateness=6, **SECONDS)
    ).play()
    assert Counter(run.results) == expected(shape, run.rows)
