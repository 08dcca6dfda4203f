"""The sink for Cassandra."""

import os
from urllib.parse import urlsplit

from cassandra.cluster import Cluster
from cassandra.concurrent import execute_concurrent_with_args

from benchmarks.cases.case import Case, Step, batches, begin, each_n, place, running, serving
from benchmarks.cassandra import JVM, SETTINGS
from bolts import CassandraInsert
from tests.support.cassandra import CassandraNode


def create_table(_):
    os.environ["TABLE"] = table = f"{running.server.new_keyspace()}.{place()}"
    running.server.execute(f"CREATE TABLE {table} (key text, n bigint PRIMARY KEY)")


def insert(rows):
    port = urlsplit(os.environ["SERVER"]).port
    with Cluster(["127.0.0.1"], port, protocol_version=4, monitor_reporting_enabled=False) as cluster:
        session = cluster.connect()
        statement = session.prepare(f"INSERT INTO {os.environ['TABLE']} (key, n) VALUES (?, ?)")
        begin()
        for batch in batches(rows, 10_000):
            execute_concurrent_with_args(session, statement, batch)
            yield from each_n(batch)


CASES = [
    Case(
        "CassandraInsert",
        15_000,
        lambda: [Step(CassandraInsert(os.environ["SERVER"], os.environ["TABLE"]))],
        insert,
        prepare=create_table,
        server=serving(lambda: CassandraNode(jvm_options=JVM, settings=SETTINGS), lambda node: node.url),
        stored=lambda: (n for (n,) in running.server.execute(f"SELECT n FROM {os.environ['TABLE']}")),
    )
]
