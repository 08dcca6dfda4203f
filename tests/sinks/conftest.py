import os
from contextlib import closing

import pytest

from tests.sinks.databases import DuckDbFile, PostgresSchema, SqliteFile, VerticaSchema
from tests.support.vertica import VerticaStandIn

REAL_VERTICA = os.environ.get("TOPOLOGY_TEST_VERTICA_URL")
NEEDS_VERTICA = [
    pytest.mark.licensed,
    pytest.mark.skipif(
        not REAL_VERTICA,
        reason="needs a licensed Vertica server: set TOPOLOGY_TEST_VERTICA_URL to "
        "vertica://user:password@host:5433/database, for a user who may create schemas",
    ),
]


@pytest.fixture
def sqlite(tmp_path):
    return SqliteFile(tmp_path / "test.db")


@pytest.fixture
def duck(tmp_path):
    with closing(DuckDbFile(tmp_path / "test.duckdb")) as file:
        yield file


@pytest.fixture
def stand_in():
    with VerticaStandIn() as server:
        yield server


@pytest.fixture
def postgresql(postgres):
    with PostgresSchema(postgres) as schema:
        yield schema


@pytest.fixture(
    params=["sqlite", "duck", "postgresql", "stand-in", pytest.param("vertica", marks=NEEDS_VERTICA)]
)
def database(request):
    if request.param not in ("stand-in", "vertica"):
        yield request.getfixturevalue(request.param)
        return
    url = REAL_VERTICA if request.param == "vertica" else request.getfixturevalue("stand_in").url
    with VerticaSchema(url) as schema:
        yield schema
