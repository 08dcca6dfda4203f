"""Parsing, the filter and the count all stay in its Rust engine."""

import pathway as pw
from kafka_settings import CLIENT, GROUP, KAFKA, TOPIC
from pathway_parts import COMMIT_MS, run
from tally import Tally


class Reading(pw.Schema):
    SensorID: str
    Humidity: float


def note(row):
    tally.total, tally.count = row["total"], row["count"]


tally = Tally()
client = {"bootstrap.servers": KAFKA, "group.id": GROUP, "auto.offset.reset": "earliest", **CLIENT}
readings = pw.io.kafka.read(client, TOPIC, schema=Reading, format="json", autocommit_duration_ms=COMMIT_MS)
humid = readings.filter(pw.this.Humidity > 60)
run(humid.reduce(count=pw.reducers.count(), total=pw.reducers.sum(pw.this.Humidity)), note)
