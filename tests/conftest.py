import gc

import pytest

pytest_plugins = [
    "tests.support.skips",
    "tests.support.pool",
    "tests.support.kafka_fixture",
    "tests.support.namespaces",
    "tests.support.postgres",
    "tests.chaos.flow",
]

# The longest go first, so that the processes end together. Any other folder comes after them.
LONGEST_FOLDERS = (
    "chaos",
    "cluster",
    "services",
    "cassandra",
    "kafka",
    "amqp",
    "mqtt",
    "sinks",
    "rules",
    "engine",
    "state",
    "windows",
    "iothub",
    "dashboard",
    "hosts",
)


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
    ranks = {folder: rank for rank, folder in enumerate(LONGEST_FOLDERS)}
    items.sort(key=lambda item: ranks.get(folder_of(item), len(ranks)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(folder_of(item)))


def pytest_collection_finish():
    """Each full collection would search all the tests and their libraries, with every thread halted."""
    gc.collect()
    gc.freeze()


def folder_of(item):
    return item.nodeid.split("/")[1]
