from math import inf

import pytest

from local_cluster import LocalCluster
from spouts import IterableSpout
from tests.tables.contract import LEVEL, TablesContract
from tests.tables.specs import FIELDS, by_id, column, fill, filling, full_log, message
from topology.connect.cassandra import writer


class Keyspace:
    """It does not exist until a spec names it."""

    def __init__(self, cassandra):
        self.url, self.run = cassandra.url, cassandra.execute
        self.keyspace = cassandra.new_keyspace(create=False)

    def quoted(self, table):
        return f'{self.keyspace}."{table}"'

    def select(self, table, columns):
        return sorted(self.run(f"SELECT {columns} FROM {self.quoted(table)}"))


@pytest.fixture
def place(cassandra):
    return Keyspace(cassandra)


class TestCassandra(TablesContract):
    def test_a_table_that_is_dropped_comes_back(self, place, spec, monkeypatch):
        """The job's clock is fake, so its two minutes may pass within one real second."""
        monkeypatch.setattr(writer, "TRUSTED_SECONDS", inf)
        super().test_a_table_that_is_dropped_comes_back(place, spec)


def test_tasks_that_start_together_make_one_table_with_the_specs_key(place):
    spout = IterableSpout([message(n, {}, device=f"d{n}") for n in range(100)], FIELDS)
    result = LocalCluster().run(
        filling(spout, place.url, [full_log(place.keyspace)], parallelism=3), timeout=60
    )
    assert result.dead_letters == [] and len(place.select("full_log", "id")) == 100
    ((*_, table),) = place.run(f"DESCRIBE TABLE {place.quoted('full_log')}")
    assert "PRIMARY KEY ((messagetype, id), time, device)" in table
    ((*_, keyspace),) = place.run(f"DESCRIBE ONLY KEYSPACE {place.keyspace}")
    assert "{'class': 'NetworkTopologyStrategy', 'datacenter1': '1'}" in keyspace


def test_names_that_are_not_cql_stay_names(place):
    columns = [
        column("select", "tuple<double, double>", path="at"),
        column("größe", "list<text>", path="tags"),
    ]
    spec = by_id('1st"; DROP TABLE x', *columns, keyspace=place.keyspace)
    assert fill(place.url, [spec], [message(0, {"at": [52.5, "13.4"], "tags": ["it's", 2]})]) == []
    assert place.select("_1st___drop_table_x", '"select", "größe"') == [((52.5, 13.4), ["it's", "2"])]


def test_an_empty_lone_partition_key_is_a_dead_letter(place):
    messages = [message(0, {}) | {"message_id": ""}, message(1, {})]
    (letter,) = fill(place.url, [by_id("t", LEVEL, keyspace=place.keyspace)], messages)
    assert "Key may not be empty" in letter.reason and place.select("t", "id") == [("1",)]
