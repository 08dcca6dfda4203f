"""The sink for DuckDB."""

from contextlib import suppress

import duckdb
import pyarrow

from benchmarks.cases.case import Case, Step, batches, each_n, path
from bolts import SqlInsert
from tests.support.waiting import wait_until


def create_table(_):
    with duckdb.connect(path("duck")) as duck:
        duck.execute("CREATE TABLE t (key TEXT, n BIGINT)")


def insert(rows):
    with duckdb.connect(path("duck")) as duck:
        for batch in batches(rows, 10_000):
            duck.from_arrow(pyarrow.table(list(zip(*batch, strict=True)), ["key", "n"])).insert_into("t")
            yield from each_n(batch)


def unlocked():
    with suppress(duckdb.IOException):
        return duckdb.connect(path("duck"))


def inserted():
    with wait_until(unlocked, "the job to close the file") as duck:
        yield from (n for (n,) in duck.execute("SELECT n FROM t").fetchall())


def sink():
    return [Step(SqlInsert(f"duckdb:///{path('duck')}", "t"))]


CASES = [Case("SqlInsert, DuckDB", 1_000_000, sink, insert, prepare=create_table, stored=inserted)]
