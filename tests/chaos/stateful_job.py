"""A word count and a windowed average, from Kafka to PostgreSQL. The test's options are in `job.json`."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

from bolts import Avg, Count, FlatMap, ParseJson, SqlInsert, Tumbling, Window
from spouts import KafkaSpout
from topology import Bolt, Config, Guarantee, TopologyBuilder

options = SimpleNamespace(**json.loads(Path(__file__).with_name("job.json").read_text()))
guarantee = Guarantee(options.guarantee)


class WordCount(Bolt):
    outputs = ["word", "count"]
    tick_seconds = 0.5

    def execute(self, tup):
        self.state[tup.word] = self.state.get(tup.word, 0) + 1

    def tick(self):
        for word, count in self.state.items():
            self.emit([word, count])


class DiesAfterCommit(SqlInsert):
    """Each file in the folder "fuses" ends one worker between the database's commit and the ack."""

    def execute_batch(self, batch):
        super().execute_batch(batch)
        for fuse in Path(options.fuses).iterdir():
            fuse.unlink(missing_ok=True)
            os._exit(1)


builder = TopologyBuilder("readings", Config(workers=3, guarantee=guarantee))
builder.set_spout("source", KafkaSpout(options.servers, options.topic, options.topic), 2)
fields = {"n": int, "sensor": str, "ts": int, "value": float, "text": str}
builder.set_bolt("parse", ParseJson(fields), 2).shuffle_grouping("source")

split = FlatMap(lambda tup: [[word] for word in tup.text.split()], outputs=["word"])
builder.set_bolt("split", split, 2).shuffle_grouping("parse")
builder.set_bolt("count", WordCount(), 2).fields_grouping("split", "word")
counts = SqlInsert(options.database, "counts", key="word", version="count")
builder.set_bolt("counts", counts).shuffle_grouping("count")

window = Window(Tumbling(60), key="sensor", time="ts", aggregates={"mean": Avg("value"), "n": Count()})
builder.set_bolt("window", window, 2).fields_grouping("parse", "sensor")
builder.set_bolt("means", SqlInsert(options.database, "means")).shuffle_grouping("window")

if guarantee is Guarantee.EXACTLY_ONCE:
    builder.set_bolt("records", DiesAfterCommit(options.database, "records", ["n"]), 2).shuffle_grouping(
        "parse"
    )
