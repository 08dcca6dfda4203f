"""Kafka to parse to filter to Vertica. `readings.py` makes its input, and `demo.py` runs it all.

CREATE TABLE mqtt.humidity (SensorID VARCHAR(40), Humidity FLOAT)
"""

import os

from bolts import Filter, ParseJson, SqlInsert
from spouts import KafkaSpout
from topology import Config, TopologyBuilder

KAFKA = os.environ.get("KAFKA", "127.0.0.1:9092")
TOPIC = os.environ.get("TOPIC", "sensors")
DATABASE = os.environ.get("DATABASE", "vertica://etl:${DB_PASSWORD}@127.0.0.1/VMart")
TABLE = os.environ.get("TABLE", "mqtt.humidity")

builder = TopologyBuilder("humidity", Config(workers=2))
builder.set_spout("readings", KafkaSpout(KAFKA, TOPIC, group="humidity"), parallelism=2)
builder.set_bolt("parse", ParseJson({"SensorID": str, "Humidity": float})).shuffle_grouping("readings")
builder.set_bolt("humid", Filter(lambda t: t.Humidity > 60)).shuffle_grouping("parse")
builder.set_bolt("store", SqlInsert(DATABASE, TABLE)).shuffle_grouping("humid")
humidity = builder.create_topology()
