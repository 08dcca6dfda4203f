from tally import GROUP, KAFKA, TOPIC, Tally, is_humid

from bolts import Filter, ParseJson
from spouts import KafkaSpout
from topology import BatchBolt, TopologyBuilder


class Count(BatchBolt):
    def prepare(self, context):
        self.tally = Tally()

    def execute_batch(self, batch):
        self.tally.add(batch.column("Humidity"))


builder = TopologyBuilder("humid")
builder.set_spout("readings", KafkaSpout(KAFKA, TOPIC, group=GROUP))
builder.set_bolt("parse", ParseJson({"SensorID": str, "Humidity": float})).shuffle_grouping("readings")
builder.set_bolt("humid", Filter(is_humid)).shuffle_grouping("parse")
builder.set_bolt("count", Count()).shuffle_grouping("humid")
humid = builder.create_topology()
