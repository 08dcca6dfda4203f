"""These need no node."""

from pathlib import Path

import pytest

from bolts import CassandraInsert
from topology import GraphError
from topology.connect.cassandra.url import CassandraUrl


def settings(url):
    return CassandraUrl("test", url).settings(Path.cwd())


def test_defaults_and_references(monkeypatch):
    monkeypatch.setenv("NODES", "a, b:9142")
    assert (settings("cassandra://db").port, settings("cassandra://db").consistency) == (9042, "LOCAL_QUORUM")
    given = settings("cassandra://${NODES}/iot?consistency=one")
    assert (given.hosts, given.port, given.keyspace, given.consistency) == (("a", "b"), 9142, "iot", "ONE")


def test_rows_leave_this_host_only_over_tls_unless_the_url_says_so():
    for url in ("db", "localhost,db", "user:long-secret@db"):
        assert settings(f"cassandra://{url}").tls.check_hostname
    for url in ("localhost", "user:long-secret@localhost", "user:long-secret@db?tls=off"):
        assert settings(f"cassandra://{url}").tls is None


@pytest.mark.parametrize(
    ("url", "table", "message"),
    [
        ("db:9042", "iot.t", "the URL is like cassandra://"),
        ("postgresql://db", "iot.t", "the URL is like cassandra://"),
        ("cassandra://a:1,b:2", "iot.t", "one port for all hosts"),
        ("iot.t", "cassandra://db", "takes a URL and a table"),
        ("cassandra://db", "t", "name the keyspace"),
        ("cassandra://db?consistency=any", "iot.t", "consistency cannot be 'any'"),
        ("cassandra://db?ca_cert=a.pem", "iot.t", "an option that cassandra lacks"),
    ],
)
def test_wrong_arguments_are_refused_at_once(url, table, message):
    with pytest.raises(GraphError, match=message):
        CassandraInsert(url, table)
