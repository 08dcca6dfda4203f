"""The two bolts that fill tables from specs, on SQLite."""

from datetime import UTC, datetime
from itertools import repeat

from benchmarks.cases.case import Case, Step, as_json, batches, n_in
from benchmarks.cases.edges import database, url
from bolts import FillTables, RouteToTables

FIELDS = ["value", "device_id", "message_type", "content_type", "received", "properties", "message_id", "n"]
COLUMNS = [
    {"name": "id", "type": "text", "source": "MessageId", "key": "Partition"},
    {"name": "n", "type": "bigint", "source": "Content", "sourcePath": "n"},
]
SPECS = [{"keyspace": "home", "table": "t", "contentType": "json", "columns": COLUMNS}]


def messages(records):
    alike = map(repeat, ("attic", "", "", datetime(2027, 1, 1, tzinfo=UTC), {}))
    numbers = range(records)
    return [(as_json("attic", n) for n in numbers), *alike, map(str, numbers), iter(numbers)]


def upsert(rows):
    with database() as sql:
        sql.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (id TEXT PRIMARY KEY, n BIGINT)")
        for batch in batches(rows):
            values, *_, ids, _ = zip(*batch, strict=True)
            numbers = list(n_in(values))
            sql.execute("BEGIN")
            sql.executemany("INSERT OR REPLACE INTO t VALUES (?, ?)", zip(ids, numbers, strict=True))
            sql.commit()
            yield from numbers


def filled():
    with database() as sql:
        yield from (n for (n,) in sql.execute('SELECT n FROM "home.t"'))


def steps():
    return [Step(RouteToTables(SPECS)), Step(FillTables(url(), SPECS))]


CASES = [Case("FillTables, SQLite", 100_000, steps, upsert, FIELDS, messages, stored=filled)]
