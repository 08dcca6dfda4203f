"""RabbitMQ to PostgreSQL. The clock runs from before the spout subscribes until the last row is committed."""

import os

from amqp_watch import AMQP, QUEUE, Watch

from bolts import ParseJson, SqlInsert
from spouts import AmqpSpout
from topology import BatchBolt, TopologyBuilder

WATCH = Watch()
READING = {"temperature": float, "pressure": float, "humidity": float}


class Timed(AmqpSpout):
    def activate(self):
        WATCH.start()


class Count(BatchBolt):
    batch_size, batch_seconds = 100_000, 0.001

    def execute_batch(self, batch):
        WATCH.count(len(batch))


builder = TopologyBuilder("amqp")
builder.set_spout("readings", Timed(AMQP, QUEUE))
builder.set_bolt("parse", ParseJson(READING)).shuffle_grouping("readings")
builder.set_bolt("store", SqlInsert(os.environ["DATABASE"], "readings")).shuffle_grouping("parse")
builder.set_bolt("count", Count()).shuffle_grouping("store")
amqp = builder.create_topology()
