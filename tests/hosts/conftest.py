from contextlib import closing

import pytest

from tests.hosts.site import Site
from tests.support.postgres import Postgres


@pytest.fixture
def head(network):
    """The coordinator's machine. The test itself runs there, so its own packets stay inside too."""
    namespace = network.add_host()
    with namespace.entered():
        yield namespace


@pytest.fixture
def database(head):
    """PostgreSQL on the coordinator's machine, where the others can reach it."""
    with Postgres(head.address) as postgres:
        yield postgres


@pytest.fixture
def site(network, head):
    with closing(Site(network, head)) as site:
        yield site
