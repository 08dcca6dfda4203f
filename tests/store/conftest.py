from contextlib import ExitStack, closing

import pytest

from topology.store.opening import open_database, sqlite_url
from topology.store.schema import migrate


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """Of an empty database."""
    if request.param == "sqlite":
        return sqlite_url(tmp_path / "state.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda url, **how: stack.enter_context(closing(open_database(url, **how)))


@pytest.fixture
def database(url, connect):
    migrate(database := connect(url))
    return database
