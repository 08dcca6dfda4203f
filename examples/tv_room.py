"""RabbitMQ to your own code, in batches, and on to a table. `tv_room_sensor.py` makes its input.

CREATE TABLE tv_room (temperature FLOAT, pressure FLOAT, humidity FLOAT, above_mean FLOAT)

A message is acked at the broker once the row that came of it is committed.
"""

import os
from statistics import fmean

from bolts import ParseJson, SqlInsert
from spouts import AmqpSpout
from topology import BatchBolt, TopologyBuilder

AMQP = os.environ.get("AMQP", "amqp://etl:${AMQP_PASSWORD}@127.0.0.1")
DATABASE = os.environ.get("DATABASE", "vertica://etl:${DB_PASSWORD}@127.0.0.1/VMart")
READING = {"temperature": float, "pressure": float, "humidity": float}


class Compare(BatchBolt):
    """Says how much warmer each reading is than its batch."""

    outputs = [*READING, "above_mean"]
    batch_size = 100
    batch_seconds = 2.0

    def execute_batch(self, batch):
        mean = fmean(batch.column("temperature"))
        for reading in batch:
            self.emit([*reading, reading.temperature - mean], anchors=[reading])


builder = TopologyBuilder("tv_room")
builder.set_spout("readings", AmqpSpout(AMQP, queue="tv_room"))
builder.set_bolt("parse", ParseJson(READING)).shuffle_grouping("readings")
builder.set_bolt("compare", Compare()).shuffle_grouping("parse")
builder.set_bolt("store", SqlInsert(DATABASE, "tv_room")).shuffle_grouping("compare")
tv_room = builder.create_topology()
