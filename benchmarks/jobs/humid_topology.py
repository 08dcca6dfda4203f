from kafka_settings import GROUP, KAFKA, TOPIC
from samples import is_humid, readings
from tally import RECORDS
from tally_bolts import Total

from bolts import Filter, ParseJson
from spouts import IterableSpout, KafkaSpout
from topology import TopologyBuilder

builder = TopologyBuilder("humid")
builder.set_spout(
    "readings", KafkaSpout(KAFKA, TOPIC, group=GROUP) if TOPIC else IterableSpout(readings(RECORDS))
)
builder.set_bolt("parse", ParseJson({"SensorID": str, "Humidity": float})).shuffle_grouping("readings")
builder.set_bolt("humid", Filter(is_humid)).shuffle_grouping("parse")
builder.set_bolt("count", Total("Humidity")).shuffle_grouping("humid")
humid = builder.create_topology()
