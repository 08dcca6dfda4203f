"""Each SQL sink beside its driver's own bulk load, on the same rows, with a commit after as many of them."""

import math
import random
import sqlite3
import statistics
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta
from functools import partial
from multiprocessing import get_context

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import vertica_python

from benchmarks.harness import round_count, scratch, show, sized, spread
from bolts import SqlInsert
from local_cluster import LocalCluster
from tests.sinks.databases import DuckDbFile, PostgresSchema, SqliteFile, VerticaSchema
from tests.support.postgres import Postgres
from tests.support.vertica import VerticaStandIn
from topology import Config, Guarantee, Spout, TopologyBuilder
from topology.api.components import Contents, Places
from topology.api.tuples import Batch, Rows, Stream
from topology.connect.sql.duckdb.session import CONFIG
from topology.testing import Simulation

ROUNDS = round_count(5)
STREAM = Stream("rows", "default", ("id", "sensor", "at", "humidity", "room"))
COLUMNS = 'id BIGINT, sensor VARCHAR(20), "at" TIMESTAMP, humidity DOUBLE PRECISION, room VARCHAR(40)'


def readings(count):
    dice, start = random.Random(0), datetime(2027, 1, 2)
    return [
        list(range(count)),
        [f"sensor-{n % 1000:04}" for n in range(count)],
        [start + timedelta(milliseconds=n) for n in range(count)],
        [round(dice.uniform(30, 90), 2) for _ in range(count)],
        [dice.choice(["living-room-north", "kitchen", "cellar"]) for _ in range(count)],
    ]


@contextmanager
def sqlite_executemany(database):
    def load(columns):
        with connection:
            connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", zip(*columns, strict=True))

    sqlite3.register_adapter(datetime, str)
    with closing(sqlite3.connect(database.path)) as connection:
        yield load


@contextmanager
def duckdb_arrow(database):
    def load(columns):
        arrays = [pa.array(values, type) for values, type in zip(columns, types, strict=True)]
        connection.from_arrow(pa.table(arrays, names=STREAM.fields)).insert_into("t")

    types = [pa.int64(), pa.string(), pa.timestamp("us"), pa.float64(), pa.string()]
    with duckdb.connect(database.path, config=CONFIG) as connection:
        yield load


@contextmanager
def psycopg_binary_copy(database):
    def load(columns):
        with connection.transaction(), connection.cursor().copy("COPY t FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int8", "text", "timestamp", "float8", "text"])
            for row in zip(*columns, strict=True):
                copy.write_row(row)

    with psycopg.connect(database.url, autocommit=True) as connection:
        yield load


@contextmanager
def vertica_executemany(database):
    def load(columns):
        insert = f"INSERT INTO {database.schema}.t ({', '.join(STREAM.fields)}) VALUES (%s, %s, %s, %s, %s)"
        connection.cursor().executemany(insert, list(zip(*columns, strict=True)))
        connection.commit()

    with vertica_python.connect(dsn=database.url) as connection:
        yield load


def new_sink(database):
    return SqlInsert(database.url, f"{database.schema}.t")


def storing(spout, database, guarantee=Guarantee.AT_LEAST_ONCE):
    builder = TopologyBuilder("benchmark", Config(guarantee=guarantee))
    builder.set_spout("rows", spout)
    builder.set_bolt("sink", new_sink(database)).shuffle_grouping("rows")
    return builder.create_topology()


class Silent(Spout):
    outputs = STREAM.fields

    def next_tuple(self):
        pass


@contextmanager
def sink_alone(database):
    """The simulation only prepares the sink, and stands still while it is timed."""
    with Simulation(storing(Silent(), database)) as simulation:
        simulation.advance(1)
        yield lambda columns: simulation.component("sink").execute_batch(Batch([Rows(STREAM, columns)]))


def in_batches(loader, database, columns):
    size = new_sink(database).batch_size
    batches = [[it[first : first + size] for it in columns] for first in range(0, len(columns[0]), size)]
    with loader(database) as load:
        began = time.perf_counter()
        for batch in batches:
            load(batch)
        return time.perf_counter() - began


class Readings(Spout):
    outputs = STREAM.fields
    sent = 0

    def __init__(self, columns, note_time):
        self._columns = lambda: columns  # A function is not copied with the component.
        self._note_time = note_time

    def next_tuple(self):
        if not self.sent:
            self._note_time()
        columns = [it[self.sent : self.sent + self.wanted] for it in self._columns()]
        if not columns[0]:
            self.finish()
            return
        ids = np.arange(self.sent, self.sent + len(columns[0]))  # In an array, as KafkaSpout's are.
        self.sent += len(ids)
        self.emit_columns(columns, ids, contents=Contents.SCALARS)

    def locate_many(self, ids):
        return Places(["readings"], 0, ids)

    def ack_many(self, ids):
        self._note_time()


def in_a_topology(database, columns, guarantee=Guarantee.AT_LEAST_ONCE):
    """From the first emit to the last ack."""
    times = []
    spout = Readings(columns, lambda: times.append(time.perf_counter()))
    LocalCluster().run(storing(spout, database, guarantee))
    return times[-1] - times[0]


def measure(contestant, database, columns):
    table = database.create(COLUMNS)
    seconds = contestant(database, columns)
    [(count, ids, humidity)] = database.run(f"SELECT COUNT(*), SUM(id), SUM(humidity) FROM {table}")
    assert (count, int(ids)) == (len(columns[0]), sum(columns[0]))
    assert math.isclose(float(humidity), sum(columns[3]))
    database.run(f"DROP TABLE {table}")
    return seconds


def compare(name, database, driver, count):
    columns = readings(count := sized(count))
    exactly_once = partial(in_a_topology, guarantee=Guarantee.EXACTLY_ONCE)
    contestants = [partial(in_batches, driver), partial(in_batches, sink_alone), in_a_topology, exactly_once]
    rounds = [[measure(it, database, columns) for it in contestants] for _ in range(ROUNDS)]
    rates = [f"{count / statistics.median(seconds):,.0f}" for seconds in zip(*rounds, strict=True)]
    shares = [spread([each[of] / each[at] for each in rounds], ".0%") for at, of in [(1, 0), (2, 0), (3, 2)]]
    return [name, f"{count:,}", rates[0], rates[1], shares[0], rates[2], shares[1], rates[3], shares[2]]


def serve_stand_in(pipe):
    with VerticaStandIn() as server:
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def stand_in_url():
    """In a process of its own, so that it does not take the loader's interpreter."""
    spawn = get_context("spawn")
    ours, theirs = spawn.Pipe()
    (server := spawn.Process(target=serve_stand_in, args=[theirs])).start()
    theirs.close()  # So that recv fails if the server does.
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        server.join()


def main():
    with scratch() as folder, ExitStack() as stack:
        enter = stack.enter_context
        duck = enter(closing(DuckDbFile(folder / "a.duckdb")))
        postgres = enter(PostgresSchema(enter(Postgres(tls=False))))
        results = [
            compare("SQLite, executemany", SqliteFile(folder / "a.db"), sqlite_executemany, 200_000),
            compare("DuckDB, Arrow", duck, duckdb_arrow, 500_000),
            compare("PostgreSQL, binary COPY", postgres, psycopg_binary_copy, 400_000),
            compare(
                "Vertica stand-in, executemany",
                enter(VerticaSchema(enter(stand_in_url()))),
                vertica_executemany,
                20_000,
            ),
        ]
    show(
        f"Rows of 5 columns stored per second. Median (range) of {ROUNDS} interleaved rounds.",
        [
            "database and driver's load",
            "rows",
            "driver",
            "sink alone",
            "of driver",
            "topology",
            "of driver",
            "exactly once",
            "of topology",
        ],
        results,
    )
    print("The stand-in parses rows in Python, so its rates say nothing of a real Vertica.")
