import signal
from contextlib import ExitStack, closing, suppress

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
from topology.api.errors import BadSetting, Unavailable
from topology.connect.cassandra.catalog import find_table
from topology.connect.cassandra.url import CassandraUrl
from topology.connect.sql.tables import TableName

pytestmark = pytest.mark.soak

# Gossip fills these in one by one, and the driver leaves out a peer that lacks any.
PEERS = "SELECT tokens, host_id, data_center, rack, native_address, native_port FROM system.peers_v2"
TABLES = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = 'iot'"


def test_three_nodes_get_three_copies_and_the_one_in_the_url_may_die(tmp_path):
    with ExitStack() as stack:
        first = stack.enter_context(CassandraNode())
        second, third = (stack.enter_context(CassandraNode(seed=first)) for _ in range(2))
        for node in (first, second):
            wait_until(lambda node=node: _peers_known_to(node) == 2)
        columns = [column("id", "int", key="Partition"), column("text")]
        spec = read_spec({"keyspace": "iot", "table": "t", "columns": columns})
        # A node that has only just joined may hear of a new table late.
        wait_until(lambda: _create(first, spec), "the table to be created")
        with closing(CassandraUrl("test", first.url).client(tmp_path)) as client:
            wait_until(lambda: client.query_each(TABLES) == [[("t",)]] * 3, "every node to answer")
            third.process.send_signal(signal.SIGSTOP)
            try:
                wait_until(lambda: len(client.query_each(TABLES)) == 2, "the third to be left out")
                with pytest.raises(BadSetting, match=r"has no table 'iot\.missing'"):
                    find_table(client, TableName("iot", "missing"))
            finally:
                third.process.send_signal(signal.SIGCONT)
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


def _peers_known_to(node):
    """Left to itself, the session would ask any node."""
    host = node.session.cluster.metadata.get_host("127.0.0.1", node.port)
    return sum(map(all, node.session.execute(PEERS, host=host)))


def _create(node, spec):
    with suppress(Unavailable):
        create_tables(node.url, [spec])
        return True


def _answer(node, statement):
    with suppress(RequestExecutionException):
        return node.execute(statement)
