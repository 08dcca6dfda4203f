"""The databases of the contract suite behind one interface, and ways to run a sink against them."""

import re
import sqlite3
import traceback
from contextlib import closing
from uuid import uuid4

import duckdb
import psycopg
import pytest
import vertica_python

from bolts.sinks.sql import SqlInsert
from local_cluster import LocalCluster
from spouts import IterableSpout
from topology import Config, TopologyBuilder, TopologyFailed
from topology.connect.sql.duckdb.session import CONFIG
from topology.connect.sql.vertica.options import driver_options
from topology.connect.url import split_url
from topology.testing import run_bolt


class SqliteFile:
    name = "sqlite"
    schema = "main"
    primary_key = "PRIMARY KEY"
    generated_key = "INTEGER PRIMARY KEY NOT NULL"

    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:///{path}"

    def create(self, columns, name="t"):
        self.run(f"CREATE TABLE {quoted(name)} ({columns.replace('VARBINARY', 'BLOB')})")
        return f"main.{name}"

    def rows(self, name="t"):
        return self.run(f"SELECT * FROM {quoted(name)}")

    def run(self, sql):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()


class DuckDbFile:
    name = "duckdb"
    schema = "main"
    primary_key = "PRIMARY KEY"
    generated_key = "INT GENERATED ALWAYS AS (id + 1)"

    def __init__(self, path):
        self.path = path
        self.url = f"duckdb:///{path}"
        self._connection = None

    def create(self, columns, name="t"):
        self.run(f"CREATE TABLE {quoted(name)} ({re.sub(r'VARBINARY(.[0-9]+.)?', 'BLOB', columns)})")
        return f"main.{name}"

    def rows(self, name="t"):
        return self.run(f"SELECT * FROM {quoted(name)}")

    def run(self, sql):
        """The file stays open until `close`, since opening it takes longer than most tests."""
        self._connection = self._connection or duckdb.connect(self.path, config=CONFIG)
        return self._connection.execute(sql).fetchall()

    def close(self):
        if self._connection:
            self._connection.close()
            self._connection = None


class PostgresSchema:
    """A schema of its own, which is much quicker to make than a database."""

    name = "postgres"
    primary_key = "PRIMARY KEY"
    generated_key = "INT GENERATED ALWAYS AS IDENTITY"

    def __init__(self, server):
        self.schema = f"test_{uuid4().hex[:8]}"
        # Not UTC, so that a loader which leans on the session's zone is caught.
        self.url = f"{server.url()}?options=-csearch_path%3D{self.schema}%20-cTimeZone%3DAsia/Tokyo"
        self._connection = psycopg.connect(self.url, autocommit=True)

    def __enter__(self):
        self.run(f"CREATE SCHEMA {self.schema}")
        return self

    def __exit__(self, *_):
        self._connection.close()

    def create(self, columns, name="t"):
        self.run(f"CREATE TABLE {quoted(name)} ({re.sub(r'VARBINARY(.[0-9]+.)?', 'BYTEA', columns)})")
        return f"{self.schema}.{name}"

    def rows(self, name="t"):
        return self.run(f"SELECT * FROM {quoted(name)}")

    def run(self, sql):
        cursor = self._connection.execute(sql)
        return cursor.fetchall() if cursor.description else []


class VerticaSchema:
    """A schema of its own, reached only through the driver, so that a real server can take the same tests."""

    name = "vertica"
    primary_key = "PRIMARY KEY ENABLED"
    generated_key = "IDENTITY"

    def __init__(self, url):
        self.url = url
        self.schema = f"topology_test_{uuid4().hex[:8]}"

    def __enter__(self):
        self.run(f"CREATE SCHEMA {self.schema}")
        return self

    def __exit__(self, *_):
        self.run(f"DROP SCHEMA {self.schema} CASCADE")

    def create(self, columns, name="t"):
        self.run(f"CREATE TABLE {self.schema}.{quoted(name)} ({columns})")
        return f"{self.schema}.{name}"

    def rows(self, name="t"):
        return self.run(f"SELECT * FROM {self.schema}.{quoted(name)}")

    def run(self, sql):
        with vertica_python.connect(**driver_options(split_url(self.url))) as connection:
            return [tuple(row) for row in connection.cursor().execute(sql).fetchall()]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def job(sink, rows, fields=("id",), parallelism=1, **config):
    builder = TopologyBuilder("store", Config(**config))
    builder.set_spout("rows", IterableSpout(rows, outputs=list(fields)))
    builder.set_bolt("sink", sink, parallelism).shuffle_grouping("rows")
    return builder.create_topology()


def numbered(count):
    return [(n,) for n in range(count)]


def store(database, rows, table="t", **options):
    """Runs a new sink over some dicts. Returns the dead letters' reasons by their rows' positions."""
    result = run_bolt(SqlInsert(database.url, f"{database.schema}.{table}", **options), rows)
    assert len(result.emitted) + len(result.dead_letters) == len(rows)
    return {int(letter.position): letter.reason for letter in result.dead_letters}


def failure(sink, fields=("id",)):
    """The message with which a sink stops a job."""
    with pytest.raises(TopologyFailed) as caught:
        LocalCluster().run(job(sink, numbered(1), fields), timeout=30)
    return "".join(traceback.format_exception(caught.value))


def reasons(result):
    """Each dead letter's reason, by its row's id."""
    return {letter.values["id"]: letter.reason for letter in result.dead_letters}
