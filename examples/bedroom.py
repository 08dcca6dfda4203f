"""MQTT to Vertica or PostgreSQL, routed by topic. `dht22.py` makes its input.

CREATE TABLE mqtt.DHT22_Humidity_Data (SensorID VARCHAR, Date_n_Time VARCHAR, Humidity VARCHAR)
CREATE TABLE mqtt.DHT22_Temperature_Data (SensorID VARCHAR, Date_n_Time VARCHAR, Temperature VARCHAR)

For tables whose Date_n_Time is a TIMESTAMP and whose reading is a FLOAT, set TYPED=1.
"""

import os

from bolts import ParseJson, SqlInsert
from spouts import MqttSpout
from topology import TopologyBuilder

BROKER = os.environ.get("BROKER", "mqtt://127.0.0.1:1883")
DATABASE = os.environ.get("DATABASE", "vertica://etl:${DB_PASSWORD}@127.0.0.1/VMart")
TIME, NUMBER = ("%d-%b-%Y-%H-%M-%S-%f", float) if os.environ.get("TYPED") == "1" else (str, str)

STREAMS = {"Humidity": "Home/BedRoom/DHT22/Humidity", "Temperature": "Home/BedRoom/DHT22/Temperature"}

builder = TopologyBuilder("bedroom")
builder.set_spout("sensors", MqttSpout(BROKER, "Home/BedRoom/#", streams=STREAMS))
for quantity in STREAMS:
    parse = ParseJson({"SensorID": str, "Date_n_Time": TIME, quantity: NUMBER})
    store = SqlInsert(DATABASE, f"mqtt.DHT22_{quantity}_Data", batch_size=100_000)
    builder.set_bolt(f"parse{quantity}", parse).shuffle_grouping("sensors", stream=quantity)
    builder.set_bolt(f"store{quantity}", store).shuffle_grouping(f"parse{quantity}")
bedroom = builder.create_topology()
