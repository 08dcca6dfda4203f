"""SqlInsert keeps the promises of every sink, on every database."""

import threading
from contextlib import contextmanager

import pytest

from bolts.sinks.sql import SqlInsert
from tests.sinks.contract import Destination, SinkContract
from tests.sinks.databases import VerticaSchema
from tests.sinks.relay import Relay
from topology import Unavailable
from topology.connect.sql.duckdb.database import DuckDb
from topology.connect.sql.sqlite.database import Sqlite


class Table(Destination):
    def __init__(self, database, url):
        self._database, self._url = database, url
        self._table = database.create("id INT, text VARCHAR(80)")

    def sink(self):
        return SqlInsert(self._url, self._table, batch_seconds=0.02)

    def received(self):
        return self._database.rows()


class OnAServer(Table):
    def __init__(self, database, server, relay):
        super().__init__(database, database.url.replace(f":{server.port}/", f":{relay.port}/"))
        self.secret = server.password
        self.outage, self.withholding = relay.outage, relay.withholding

    def misconfigured_sink(self):
        return SqlInsert(
            self._url.replace(self.secret, f"not-{self.secret}"), self._table
        ), "refused the login"


class InAFile(Table):
    """No wire leads to a file, so its faults are put into the dialect. Real ones have their own tests."""

    def __init__(self, database, dialect):
        super().__init__(database, database.url)
        self._dialect = dialect

    def misconfigured_sink(self):
        return SqlInsert(self._url, "absent"), "no table 'absent'"

    @contextmanager
    def outage(self):
        def fail(*_):
            raise Unavailable("the disk is full", nothing_written=True)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self._dialect, "fit_and_insert", fail)
            yield

    @contextmanager
    def withholding(self, lose):
        def commit_slowly(database, commit=self._dialect.commit):
            commit(database)
            holding.set()
            released.wait()
            if lose:
                raise Unavailable("the disk did not answer")

        holding, released = threading.Event(), threading.Event()
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(self._dialect, "commit", commit_slowly)
                yield holding.is_set
        finally:
            released.set()


class TestSqlite(SinkContract):
    @pytest.fixture
    def destination(self, sqlite):
        return InAFile(sqlite, Sqlite)


class TestDuckDb(SinkContract):
    @pytest.fixture
    def destination(self, duck):
        return InAFile(duck, DuckDb)


class TestPostgres(SinkContract):
    @pytest.fixture
    def destination(self, postgresql, postgres):
        with Relay(postgres.port) as relay:
            yield OnAServer(postgresql, postgres, relay)


class TestVerticaStandIn(SinkContract):
    @pytest.fixture
    def destination(self, stand_in):
        with VerticaSchema(stand_in.url) as schema, Relay(stand_in.port) as relay:
            yield OnAServer(schema, stand_in, relay)
