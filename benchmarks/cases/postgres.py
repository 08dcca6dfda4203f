"""The sink for PostgreSQL."""

import os

import psycopg

from benchmarks.cases.case import Case, Step, batches, begin, each_n, place, running, serving
from bolts import SqlInsert
from tests.support.postgres import Postgres


def copy(rows):
    with psycopg.connect(os.environ["SERVER"], autocommit=True) as connection:
        begin()
        for batch in batches(rows, 10_000):
            with connection.cursor().copy(f"COPY {place()} FROM STDIN (FORMAT BINARY)") as copying:
                copying.set_types(["text", "bigint"])
                for row in batch:
                    copying.write_row(row)
            yield from each_n(batch)


def inserted():
    with psycopg.connect(os.environ["SERVER"]) as connection:
        yield from (n for (n,) in connection.execute(f"SELECT n FROM {place()}"))


CASES = [
    Case(
        "SqlInsert, PostgreSQL",
        1_000_000,
        lambda: [Step(SqlInsert(os.environ["SERVER"], place()))],
        copy,
        prepare=lambda _: running.server.execute(f"CREATE TABLE {place()} (key TEXT, n BIGINT)"),
        server=serving(Postgres, Postgres.url),
        stored=inserted,
    )
]
