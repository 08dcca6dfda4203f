import pytest

pytest_plugins = [
    "tests.support.skips",
    "tests.support.pool",
    "tests.support.kafka_fixture",
    "tests.support.namespaces",
    "tests.support.postgres",
    "tests.chaos.flow",
]


@pytest.fixture(autouse=True)
def topology_home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("TOPOLOGY_HOME", str(home))
    for name in ("TOPOLOGY_POOL", "TOPOLOGY_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share a process, so that the servers which only they need start once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.nodeid.split("/")[1]))
