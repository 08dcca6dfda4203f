import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.docker_pool.daemon import IMAGE, LENT_VOLUMES, Daemon
from tests.support.namespaces import Network
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def daemon():
    """The tests run in its network, as a pool does."""
    with closing(Network()) as network, network.add_host().entered(), Daemon() as daemon:
        daemon.import_image(IMAGE, Path(sys.executable).parent)
        yield daemon


@pytest.fixture(autouse=True)
def only_our_daemon(daemon, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", daemon.url)
    monkeypatch.delenv("DOCKER_TLS_VERIFY", raising=False)
    monkeypatch.delenv("DOCKER_CERT_PATH", raising=False)
    yield
    wait_until(daemon.clear, "the containers to go")


@pytest.fixture
def start_docker_pool(start_pool):
    def start(slots, *arguments, **options):
        return start_pool(slots, "--on", "docker", *LENT_VOLUMES, *arguments, **options)

    return start
