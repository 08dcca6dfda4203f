"""The topology in the dumps of checkpoints: a count, a window and a rule, stopped half way."""

from bolts import Avg, ParseJson, Rule, Tumbling, Window
from tests.state.graphs import Count, Log
from tests.support.components import Collect, Holder
from topology import TopologyBuilder

READINGS = [b'{"key": "a", "ts": %d, "t": %d}' % (1_700_000_040 + n, n * n) for n in range(6)]
STORED = 3


class Readings(Log):
    outputs = ["n", "value"]


def graph(*, is_stopped):
    """When it is stopped, the count's emits are unfinished. The next run reads all the readings again."""
    source = Readings(None if is_stopped else READINGS)
    source.feed(*READINGS[:STORED] * is_stopped)
    builder = TopologyBuilder("stored")
    builder.set_spout("source", source)
    builder.set_bolt("parse", ParseJson({"key": str, "ts": int, "t": float})).shuffle_grouping("source")
    builder.set_bolt("count", Count()).fields_grouping("parse", "key")
    builder.set_bolt("below", Holder() if is_stopped else Collect()).shuffle_grouping("count")
    window = Window(Tumbling(60), key="key", time="ts", aggregates={"mean": Avg("t")})
    builder.set_bolt("window", window).fields_grouping("parse", "key")
    builder.set_bolt("rule", Rule("SELECT t - lag(t) AS rise FROM readings")).shuffle_grouping("source")
    return builder.create_topology()
