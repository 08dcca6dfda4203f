from tally import FOLDER, start_clock
from tally_bolts import LatestCounts

from bolts import Count, FlatMap, Running
from spouts import FileSpout
from topology import TopologyBuilder

split = FlatMap(lambda line: line.value.decode().split(), ["word"])
builder = TopologyBuilder("aggregate")
builder.set_spout("sentences", FileSpout(FOLDER / "sentences"))
builder.set_bolt("split", split).shuffle_grouping("sentences")
builder.set_bolt("count", Running(key="word", aggregates={"count": Count()})).fields_grouping("split", "word")
builder.set_bolt("tally", LatestCounts("word")).shuffle_grouping("count")
aggregate = builder.create_topology()
start_clock()
