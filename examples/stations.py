"""Stores the text of each Kafka message in Vertica and emits it onward, tracing every emit, ack and fail.

CREATE TABLE stations (id VARCHAR(1000))

Run it as a script, or under a debugger. For the other guarantee:
topology run stations.py --set guarantee=at_most_once
"""

import os

from bolts import SqlInsert
from local_cluster import LocalCluster
from spouts import FirstOffset, KafkaSpout
from topology import Bolt, Config, Guarantee, TopologyBuilder

KAFKA = os.environ.get("KAFKA", "127.0.0.1:9092")
TOPIC = os.environ.get("TOPIC", "sensors")
DATABASE = os.environ.get("DATABASE", "vertica://etl:${DB_PASSWORD}@127.0.0.1/VMart")


class Announce(Bolt):
    def execute(self, tup):
        print("stored", tup.value.decode())


spout = KafkaSpout(
    KAFKA,
    TOPIC,
    group="stations",
    first_offset=FirstOffset.EARLIEST,
    commit_seconds=0.1,
    settings={"session.timeout.ms": 20_000},
)
builder = TopologyBuilder("stations", Config(guarantee=Guarantee.AT_LEAST_ONCE, debug=True))
builder.set_spout("stations", spout)
builder.set_bolt("store", SqlInsert(DATABASE, "stations", columns={"id": "value"})).shuffle_grouping(
    "stations"
)
builder.set_bolt("announce", Announce()).shuffle_grouping("store")
stations = builder.create_topology()

if __name__ == "__main__":
    LocalCluster().run(stations)
