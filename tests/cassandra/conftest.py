from uuid import uuid4

import pytest

from tests.support.cassandra import CassandraNode
from tests.support.skips import made_or_skipped


@pytest.fixture(scope="session")
def cassandra():
    """One real node for the whole run. A test makes its own tables, and leaves the node running."""
    with made_or_skipped(CassandraNode) as node:
        yield node


@pytest.fixture(scope="session")
def new_table(cassandra):
    """Creates a table from its columns, and gives its full name."""
    keyspace = cassandra.new_keyspace()

    def create(columns):
        name = f"{keyspace}.t{uuid4().hex[:12]}"
        cassandra.execute(f"CREATE TABLE {name} ({columns})")
        return name

    return create
