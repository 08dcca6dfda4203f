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
