from datetime import timedelta

import pytest

from bolts import (
    Aggregate,
    Avg,
    Collect,
    Count,
    CountWindow,
    Hopping,
    Join,
    Running,
    Session,
    Sliding,
    Sum,
    Tumbling,
    Window,
    WindowedBolt,
)
from spouts import IterableSpout
from topology import GraphError, TopologyBuilder

N = {"n": Count()}
MINUTE = Tumbling(timedelta(minutes=1))


class Doubled(Sum):
    def add(self, state, value):
        return super().add(state, 2 * value)


class Latest(Aggregate):
    def add(self, state, value):
        return value


class Numbering(WindowedBolt):
    def execute_window(self, window):
        self.state["windows"] = self.state.get("windows", 0) + 1


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Tumbling(0), "in seconds"),
        (lambda: Tumbling(float("nan")), "in seconds"),
        (lambda: Tumbling("60s"), "number of seconds or a timedelta"),
        (lambda: Hopping(10, 60), "The size comes first"),
        (lambda: Hopping(86400, 0.01), "over 100,000 windows"),
        (lambda: Sliding(60, 10), r"use Hopping\(60, 10\)"),
        (lambda: CountWindow(2.5), "whole numbers"),
        (lambda: CountWindow(2, 3), "would skip tuples"),
        (lambda: Window(60, aggregates=N), r"such as Tumbling\(60\)"),
        (lambda: Window(Count(), aggregates=N), "a kind of window"),
        (lambda: Count(5), r"CountWindow\(5\)"),
        (lambda: Sum(lambda t: t.v), "name of a field"),
        (lambda: Window(MINUTE, aggregates=[Count()]), "names each result"),
        (lambda: Window(MINUTE, aggregates={"n": Count}), "needs an Aggregate"),
        (lambda: Window(MINUTE, aggregates={"n": Aggregate()}), "needs a method add"),
        (lambda: Window(Session(5), aggregates={"n": Latest("v")}), "needs a method merge"),
        (lambda: Running(aggregates={"n": Doubled("v")}), "never call its add"),
        (lambda: Window(MINUTE, key=len, aggregates=N), "a field's name"),
        (lambda: Window(MINUTE, key="n", aggregates=N), "two fields named 'n'"),
        (lambda: Window(MINUTE, lateness=5, aggregates=N), "need event time"),
        (lambda: Window(MINUTE, time="ts", lateness=-1, aggregates=N), "lateness is in seconds"),
        (lambda: Window(MINUTE, time="ts", time_unit="millis", aggregates=N), "no time_unit"),
        (lambda: Window(MINUTE, time="ts", late=True, aggregates=N), "names a stream"),
        (lambda: Window(Tumbling(1, empty=True), key="k", aggregates=N), "has no key"),
        (lambda: Running(aggregates={"all": Collect("v")}), "without end"),
        (lambda: Window(MINUTE, aggregates={"all": Collect()}), "needs a field"),
        (lambda: Numbering(MINUTE), "has no self.state"),
        (lambda: WindowedBolt(MINUTE), "needs a function"),
        (lambda: Join(Sliding(5), left="a", right="b", on="k"), "Tumbling, Hopping or Session"),
        (lambda: Join(MINUTE, left="a", right="b", on="k", how="outer"), '"inner" or "left"'),
        (lambda: Join(MINUTE, left="a", right="b", on="k", right_on=["k", "v"]), "as many"),
    ],
)
def test_a_slip_is_refused_where_it_is_written(declare, message):
    with pytest.raises(GraphError, match=message):
        declare()


@pytest.mark.parametrize(
    ("bolt", "tasks", "message"),
    [
        (Window(MINUTE, aggregates={"mean": Avg("valeu")}), 1, "Did you mean 'value'"),
        (Running(key="K", aggregates=N), 1, "Did you mean 'k'"),
        (Window(MINUTE, aggregates=N), 2, "unless it has a key"),
        (Window(MINUTE, key="k", aggregates=N), 2, r"fields_grouping\('rows', 'k'\)"),
        (WindowedBolt(MINUTE, list, outputs={"late": ["n"]}, time="k", late="late"), 1, "among its outputs"),
        (Join(MINUTE, left="rows", right="other", on="k"), 1, "does not subscribe to 'other'"),
        (Join(MINUTE, left="rows", right="rows", on="k"), 1, "two streams"),
    ],
)
def test_a_graph_that_would_go_wrong_is_refused(bolt, tasks, message):
    builder = TopologyBuilder("test")
    builder.set_spout("rows", IterableSpout([], ["k", "value"]))
    builder.set_bolt("window", bolt, tasks).shuffle_grouping("rows")
    with pytest.raises(GraphError, match=message):
        builder.create_topology()
