import os

from bolts import ParseJson, SqlInsert
from spouts import MqttSpout
from topology import TopologyBuilder

builder = TopologyBuilder("mqtt")
builder.set_spout("sensors", MqttSpout(os.environ["BROKER"], "sensors"))
builder.set_bolt("parse", ParseJson({"SensorID": str, "Time": int, "Humidity": float})).shuffle_grouping(
    "sensors"
)
builder.set_bolt("store", SqlInsert(os.environ["DATABASE"], "readings")).shuffle_grouping("parse")
mqtt = builder.create_topology()
