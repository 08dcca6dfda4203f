import pytest

from tests.services.rules.site import new_site
from tests.support.rabbitmq import rabbit  # noqa: F401


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    with new_site(tmp_path_factory.mktemp("site") / "home") as site:
        yield site


@pytest.fixture
def site(shared_site, topology_home, monkeypatch):
    """One pool serves the tests that do not stop it. Each finds it with no streams."""
    monkeypatch.setenv("TOPOLOGY_HOME", str(shared_site.pool.home))
    yield shared_site
    shared_site.web.answer = lambda request: 204
    shared_site.clear()
    shared_site.web.accepted.clear()
