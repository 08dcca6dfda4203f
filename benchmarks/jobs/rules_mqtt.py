"""A filter rule on an MQTT stream. It prints a line at its first result, and one at its last."""

import os

from bolts import Rule
from spouts import MqttSpout
from topology import BatchBolt, TopologyBuilder


class Count(BatchBolt):
    batch_seconds = 0.01
    count = -1

    def execute_batch(self, batch):
        self.count += len(batch)
        if self.count in (0, int(os.environ["EXPECTED"])):
            print("reached", flush=True)


builder = TopologyBuilder("rules")
builder.set_spout("sensors", MqttSpout(os.environ["BROKER"], "sensors"))
builder.set_bolt("late", Rule("SELECT * FROM sensors WHERE Time % 10 = 9")).shuffle_grouping("sensors")
builder.set_bolt("count", Count()).shuffle_grouping("late")
rules = builder.create_topology()
