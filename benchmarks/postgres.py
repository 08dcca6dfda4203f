"""Real Kafka to parse to real PostgreSQL, in one worker. The servers' CPU and memory are not counted."""

from functools import partial

import psycopg

from benchmarks.courses import humidities, topics_of_readings
from benchmarks.peers import QUIX, STORM, quix, storm
from benchmarks.race import Contestant, Course, run_locally
from benchmarks.standings import race
from tests.support.postgres import Postgres

CONTESTANTS = [
    Contestant("Topology, run", partial(run_locally, "store_topology.py"), 1_500_000),
    Contestant(QUIX, partial(quix, "store_quix.py"), 200_000),
    Contestant(STORM, partial(storm, "Store"), 1_500_000, warm_up=0.6),
]
NEW_TABLE = """
DROP TABLE IF EXISTS readings;
CREATE TABLE readings ("SensorID" text, "Time" bigint, "Humidity" float8, "Temperature" float8, "Room" text)
"""
# The rows are all as long, so the first page's times the number of pages is at least their count.
ESTIMATE = """
SELECT count(*) * pg_relation_size('readings') / current_setting('block_size')::int
FROM readings WHERE ctid < '(1,0)'
"""


def stored(database):
    return database.execute('SELECT count(*), sum("Humidity") FROM readings').fetchone()


def progress(database, records):
    """Counting the rows all along would take a core from the contestant."""
    (estimate,) = database.execute(ESTIMATE).fetchone()
    if estimate >= records:
        return database.execute("SELECT count(*) FROM readings").fetchone()
    return (estimate,) if estimate else None


def main():
    def course_for(records):
        database.execute(NEW_TABLE)
        database.execute("CHECKPOINT")  # Or one contestant would pay for another's writes.
        settings = {**topic(records), "DATABASE": server.url()}
        watch = partial(progress, database, records), partial(stored, database)
        return Course(*humidities(records, keep=bool), settings, *watch)

    with (
        topics_of_readings() as topic,
        Postgres(tls=False) as server,
        psycopg.connect(server.url(), autocommit=True) as database,
    ):
        race("postgres", "Kafka, parse, PostgreSQL", CONTESTANTS, course_for)
