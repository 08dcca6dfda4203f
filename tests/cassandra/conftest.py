import pytest

from tests.support.cassandra import CassandraNode
from tests.support.maven import MissingTool


@pytest.fixture(scope="session")
def cassandra():
    """One real node for the whole run. A test makes its own tables, and leaves the node running."""
    try:
        node = CassandraNode()
    except MissingTool as missing:
        pytest.skip(f"Cassandra cannot run: {missing}")
    with node:
        yield node
