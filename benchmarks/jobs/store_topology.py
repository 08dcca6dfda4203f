import os

from kafka_settings import GROUP, KAFKA, TOPIC

from bolts import ParseJson, SqlInsert
from spouts import KafkaSpout
from topology import TopologyBuilder

parse = ParseJson({"SensorID": str, "Time": int, "Humidity": float, "Temperature": float, "Room": str})
builder = TopologyBuilder("store")
builder.set_spout("readings", KafkaSpout(KAFKA, TOPIC, group=GROUP))
builder.set_bolt("parse", parse).shuffle_grouping("readings")
builder.set_bolt("store", SqlInsert(os.environ["DATABASE"], "readings")).shuffle_grouping("parse")
store = builder.create_topology()
