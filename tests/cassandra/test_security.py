"""Logins and TLS. They need a node of their own, and so a second start."""

import pytest

from bolts import CassandraInsert
from tests.support.cassandra import CassandraNode
from topology import TopologyFailed
from topology.testing import run_bolt

pytestmark = pytest.mark.soak

PASSWORD = "p@ss/w?rd&%"


@pytest.fixture(scope="module")
def secure():
    with CassandraNode(secure=True) as node:
        node.keyspace = node.new_keyspace()
        for table in ("allowed", "forbidden"):
            node.execute(f"CREATE TABLE {node.keyspace}.{table} (id int PRIMARY KEY)")
        node.execute("CREATE ROLE writer WITH LOGIN = true AND PASSWORD = %s", [PASSWORD])
        node.execute(f"GRANT MODIFY ON {node.keyspace}.allowed TO writer")
        yield node


@pytest.fixture
def store(secure, monkeypatch):
    def run(address, options, table="allowed", password=PASSWORD):
        monkeypatch.setenv("PASSWORD", password)
        url = f"cassandra://{address}:{secure.port}/{secure.keyspace}?{options.format(ca=secure.ca_file)}"
        return run_bolt(CassandraInsert(url, table), [{"id": 1}])

    return run


def test_a_user_who_may_only_write_does_so_over_tls(secure, store):
    assert store("writer:${PASSWORD}@localhost", "cafile={ca}").emitted == [(1,)]
    assert secure.execute(f"SELECT id FROM {secure.keyspace}.allowed") == [(1,)]


@pytest.mark.parametrize(
    ("address", "options", "more", "message"),
    [
        ("writer:${PASSWORD}@localhost", "cafile={ca}", {"password": "not-it"}, "refused the login"),
        ("localhost", "cafile={ca}", {}, "needs user:password@"),
        ("writer:${PASSWORD}@localhost", "tls=on", {}, "not trusted"),
        ("writer:${PASSWORD}@127.0.0.1", "cafile={ca}", {}, "not trusted.*mismatch"),
        ("writer:${PASSWORD}@127.0.0.1", "", {"table": "forbidden"}, "no MODIFY permission"),
    ],
)
def test_what_is_refused_stops_with_the_cause(store, address, options, more, message):
    with pytest.raises(TopologyFailed, match=message) as stop:
        store(address, options, **more)
    assert PASSWORD not in str(stop.value) and "not-it" not in str(stop.value)
