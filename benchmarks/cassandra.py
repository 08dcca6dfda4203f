"""CassandraInsert in a running topology, beside the driver's own execute_concurrent on the same rows."""

import statistics
import time

from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
from cassandra.concurrent import execute_concurrent_with_args

from benchmarks.harness import round_count, scratch, show, sized, spread
from benchmarks.sql import STREAM, readings
from bolts import CassandraInsert
from local_cluster import LocalCluster
from spouts import IterableSpout
from tests.support.cassandra import CassandraNode
from topology import TopologyBuilder

ROWS = sized(20_000)
ROUNDS = round_count(3)
COLUMNS = "id bigint PRIMARY KEY, sensor text, at timestamp, humidity double, room text"
# As Cassandra is shipped. The tests' node trades speed for a quick start and a sync per write.
JVM = ("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC")
SETTINGS = {"commitlog_sync": "periodic", "commitlog_sync_period": "10s"}


def by_driver(node, table, rows):
    """Its defaults: 100 writes at a time. Connecting is not timed."""
    profiles = {EXEC_PROFILE_DEFAULT: ExecutionProfile(request_timeout=60)}
    options = {"protocol_version": 4, "execution_profiles": profiles, "monitor_reporting_enabled": False}
    with Cluster(["127.0.0.1"], node.port, **options) as cluster:
        session = cluster.connect()
        insert = session.prepare(f"INSERT INTO {table} ({', '.join(STREAM.fields)}) VALUES (?, ?, ?, ?, ?)")
        return timed(lambda: execute_concurrent_with_args(session, insert, rows))


def by_topology(node, table, rows):
    """A whole run is timed: starting, connecting, tracking each tuple, and draining."""
    builder = TopologyBuilder("benchmark")
    builder.set_spout("rows", IterableSpout(rows, STREAM.fields))
    builder.set_bolt("sink", CassandraInsert(node.url, table)).shuffle_grouping("rows")
    return timed(lambda: LocalCluster().run(builder.create_topology()))


def timed(call):
    began, cpu = time.perf_counter(), time.process_time()
    call()
    return ROWS / (time.perf_counter() - began), (time.process_time() - cpu) / ROWS * 1e6


def measure(node, table, load, rows):
    node.execute(f"TRUNCATE {table}")
    figures = load(node, table, rows)
    assert len(node.execute(f"SELECT id FROM {table}")) == ROWS
    return figures


def main():
    rows = list(zip(*readings(ROWS), strict=True))
    loads = {"execute_concurrent": by_driver, "CassandraInsert, whole run": by_topology}
    with scratch(), CassandraNode(jvm_options=JVM, settings=SETTINGS) as node:
        table = f"{node.new_keyspace()}.readings"
        node.execute(f"CREATE TABLE {table} ({COLUMNS})")
        # The first round lets the node compile its write path.
        _, *rounds = (
            [measure(node, table, load, rows) for load in loads.values()] for _ in range(1 + ROUNDS)
        )
    lines = []
    for at, name in enumerate(loads):
        rates, costs = zip(*(each[at] for each in rounds), strict=True)
        share = statistics.median(each[at][0] / each[0][0] for each in rounds)
        lines.append([name, spread(rates, ",.0f"), f"{share:.0%}", spread(costs, ".0f")])
    title = f"Cassandra 5, one local node: {ROWS:,} rows of 5 columns, median and range of {ROUNDS} rounds"
    show(title, ["", "rows/s", "of the driver", "client CPU, µs a row"], lines)
