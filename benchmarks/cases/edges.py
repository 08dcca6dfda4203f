"""The spouts, sinks and lookups that need no server."""

import os
import sqlite3
from contextlib import closing
from functools import cache, partial

import msgspec

from benchmarks.cases.case import Case, Step, batches, each_n, even_keys, path
from bolts import FileSink, Map, SqlInsert, SqlLookup
from spouts import FileSpout, IterableSpout
from topology import Spout

FIELDS = ["key", "n"]


class OneAtATime(Spout):
    outputs = FIELDS

    def __init__(self, make_rows):
        self.make_rows = make_rows

    def open(self, context):
        self.rows = self.make_rows()

    def next_tuple(self):
        if row := next(self.rows, None):
            self.emit(row, id=row[1])
        else:
            self.finish()


def write_lines(rows):
    with path("lines").open("w") as file:
        file.writelines(f"{key} {n}\n" for key, n in rows)


def line_lengths(_):
    with path("lines").open("rb") as file:
        yield from (len(line.rstrip()) for line in file)


def append_json(rows):
    encode = msgspec.json.Encoder().encode_lines
    with path("loop.jsonl").open("ab", buffering=0) as file:
        for batch in batches(rows):
            file.write(encode([{"key": key, "n": n} for key, n in batch]))
            os.fsync(file.fileno())
            yield from each_n(batch)


def database(name="database"):
    return closing(sqlite3.connect(path(name), isolation_level=None))


def create_table(_, name="database", has_key=False):
    with database(name) as sql:
        sql.execute("PRAGMA journal_mode=WAL")
        sql.execute(f"CREATE TABLE t (key TEXT, n INTEGER {'PRIMARY KEY' if has_key else ''})")


def insert(rows, has_key=False):
    create_table(rows, "loop", has_key)
    on_conflict = "ON CONFLICT (n) DO UPDATE SET key = excluded.key" if has_key else ""
    with database("loop") as sql:
        for batch in batches(rows):
            sql.execute("BEGIN")
            sql.executemany(f"INSERT INTO t VALUES (?, ?) {on_conflict}", batch)
            sql.commit()
            yield from each_n(batch)


def inserted():
    with database() as sql:
        yield from (n for (n,) in sql.execute("SELECT n FROM t"))


def create_rooms(_):
    with database() as sql:
        sql.executescript("CREATE TABLE rooms (key TEXT PRIMARY KEY, room TEXT); BEGIN")
        sql.executemany("INSERT INTO rooms VALUES (?, 'attic')", zip(even_keys()))
        sql.commit()


def looked_up(rows):
    with database() as sql:
        room = cache(lambda key: sql.execute("SELECT room FROM rooms WHERE key = ?", [key]).fetchone())
        yield from (n for key, n in rows if room(key))


def url():
    return f"sqlite:///{path('database')}"


CASES = [
    Case("Spout, in bulk", 3_000_000, list, each_n),
    Case("Spout, a tuple at a time", 700_000, list, each_n, spout=OneAtATime),
    Case(
        "IterableSpout, a list", 2_000_000, list, each_n, spout=lambda rows: IterableSpout([*rows()], FIELDS)
    ),
    Case(
        "IterableSpout, a generator", 1_000_000, list, each_n, spout=lambda rows: IterableSpout(rows, FIELDS)
    ),
    Case(
        "FileSpout",
        1_000_000,
        lambda: [Step(Map(lambda t: [len(t.value)], ["n"]))],
        line_lengths,
        spout=lambda _: FileSpout(path("lines")),
        prepare=write_lines,
    ),
    Case(
        "FileSink",
        400_000,
        lambda: [Step(FileSink(path("out.jsonl")))],
        append_json,
        stored=lambda: (
            it["n"] for it in msgspec.json.Decoder().decode_lines(path("out.jsonl").read_bytes())
        ),
    ),
    Case(
        "SqlInsert, SQLite",
        400_000,
        lambda: [Step(SqlInsert(url(), "t"))],
        insert,
        prepare=create_table,
        stored=inserted,
    ),
    Case(
        "SqlInsert, SQLite, an upsert",
        400_000,
        lambda: [Step(SqlInsert(url(), "t", key="n"))],
        partial(insert, has_key=True),
        prepare=partial(create_table, has_key=True),
        stored=inserted,
    ),
    Case(
        "SqlLookup, SQLite",
        1_000_000,
        lambda: [Step(SqlLookup(url(), "rooms", "key", ["room"]))],
        looked_up,
        prepare=create_rooms,
    ),
]
