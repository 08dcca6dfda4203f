from contextlib import ExitStack, suppress

import pytest
from cassandra import ConsistencyLevel, RequestExecutionException
from cassandra.query import SimpleStatement

from bolts import CassandraInsert
from bolts.tables.destinations import create_tables
from bolts.tables.spec import read_spec
from tests.sinks.contract import live, rows
from tests.support.cassandra import CassandraNode
from tests.support.waiting import wait_until
from tests.tables.specs import column
from topology.api.errors import Unavailable

pytestmark = pytest.mark.soak

# Gossip fills these in one by one, and the driver leaves out a peer that lacks any.
PEERS = "SELECT tokens, host_id, data_center, rack, native_address FROM system.peers_v2"
TABLES = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = 'iot'"


def test_three_nodes_get_three_copies_and_the_one_in_the_url_may_die():
    with ExitStack() as stack:
        first = stack.enter_context(CassandraNode())
        second, _ = (stack.enter_context(CassandraNode(seed=first)) for _ in range(2))
        for node in (first, second):
            wait_until(lambda node=node: sum(map(all, node.execute(PEERS))) == 2)
        columns = [column("id", "int", key="Partition"), column("text")]
        spec = read_spec({"keyspace": "iot", "table": "t", "columns": columns})
        # A node that has only just joined may hear of a new table late.
        wait_until(lambda: _create(first, spec), "the table to be created")
        wait_until(lambda: _nodes_with_the_table(first) == 3, "the table to reach every node")
        ((*_, keyspace),) = second.execute("DESCRIBE ONLY KEYSPACE iot")
        assert "'datacenter1': '3'" in keyspace

        with live(CassandraInsert(first.url, "iot.t"), max_attempts=1) as running:
            running.feed(rows(1, 10_000))
            running.await_done(2)
            first.stop()
            running.feed(rows(10_000, 11_000))
            running.await_done(11_000)
            assert running.job.dead_letters() == []
        read = SimpleStatement("SELECT id, text FROM iot.t", consistency_level=ConsistencyLevel.QUORUM)
        assert sorted(wait_until(lambda: _answer(second, read), "the dead node to be noticed")) == rows(
            0, 11_000
        )


def _create(node, spec):
    with suppress(Unavailable):
        create_tables(node.url, [spec])
        return True


def _nodes_with_the_table(node):
    pools = node.session.get_pool_state()
    return sum(bool(node.session.execute(TABLES, host=host).one()) for host in pools)


def _answer(node, statement):
    with suppress(RequestExecutionException):
        return node.execute(statement)
