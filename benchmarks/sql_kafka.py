"""Real Kafka to parse to real PostgreSQL, exactly once beside at least once."""

import time
from uuid import uuid4

from benchmarks.harness import round_count, scratch, show, sized, spread
from bolts import ParseJson, SqlInsert
from local_cluster import LocalCluster
from spouts import KafkaSpout
from tests.sinks.databases import PostgresSchema
from tests.support.kafka import KafkaBroker
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until
from topology import Config, Guarantee, TopologyBuilder

RECORDS = sized(1_000_000)
ROUNDS = round_count(5)
GUARANTEES = [Guarantee.AT_LEAST_ONCE, Guarantee.EXACTLY_ONCE]
FORM = b'{"id":%d,"sensor":"sensor-%04d","humidity":%.2f,"room":"living-room-north"}'


def rate(kafka, topic, database, guarantee):
    """From the start of the first batch to the commit of the last."""

    class Timed(SqlInsert):
        def execute_batch(self, batch):
            began = time.perf_counter()
            super().execute_batch(batch)
            batches.append((began, time.perf_counter(), len(batch)))

    batches, name = [], uuid4().hex
    table = database.create("id BIGINT, sensor TEXT, humidity FLOAT8, room TEXT")
    builder = TopologyBuilder(name, Config(guarantee=guarantee))
    builder.set_spout("readings", KafkaSpout(kafka.servers, topic, group=name))
    parse = ParseJson({"id": int, "sensor": str, "humidity": float, "room": str})
    builder.set_bolt("parse", parse).shuffle_grouping("readings")
    builder.set_bolt("sink", Timed(database.url, table)).shuffle_grouping("parse")
    with LocalCluster() as cluster:
        cluster.submit(builder.create_topology())
        wait_until(lambda: sum(rows for *_, rows in batches) >= RECORDS, "every record", patience=120)
    assert database.run("SELECT count(*), sum(id) FROM t") == [(RECORDS, sum(range(RECORDS)))]
    database.run("DROP TABLE t")
    return RECORDS / (batches[-1][1] - batches[0][0])


def main():
    with scratch(), KafkaBroker() as kafka, Postgres(tls=False) as server, PostgresSchema(server) as database:
        topic = kafka.create_topic(partitions=4)
        kafka.produce(topic, (FORM % (n, n % 1000, 30 + n % 6000 / 100) for n in range(RECORDS)))
        rounds = [[rate(kafka, topic, database, it) for it in GUARANTEES] for _ in range(ROUNDS)]
    rates = [spread(each, ",.0f") for each in zip(*rounds, strict=True)]
    show(
        f"Kafka, parse, PostgreSQL: {RECORDS:,} records. Median (range) of {ROUNDS} interleaved rounds.",
        ["at least once, records/s", "exactly once, records/s", "share"],
        [[*rates, spread([once / least for least, once in rounds], ".0%")]],
    )
