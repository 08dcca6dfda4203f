"""Which rows are sent again when only some of a batch time out. A stand-in client picks those."""

import pytest
from cassandra.protocol import InvalidRequestException

from topology import Unavailable
from topology.api.errors import TopologyError
from topology.connect.cassandra.diagnosis import diagnose
from topology.connect.cassandra.fitting import Run
from topology.connect.cassandra.writer import CassandraWriter
from topology.connect.sql.tables import TableName

TIMED_OUT, NOT_SENT = Unavailable("timed out"), Unavailable("down", nothing_written=True)


class StandIn:
    unset = object()

    def __init__(self, failures):
        self.write = lambda statement, rows: failures
        self.prepare = lambda cql, keyspace: cql
        self.query = lambda cql, *_: [("id", "int", "partition_key", 0)] if ".columns" in cql else []
        self.query_each = lambda *question: [self.query(*question)]


def errors_of(failures, may_repeat):
    writer = CassandraWriter(StandIn(failures), TableName("k", "t"), [["id"]], may_repeat=may_repeat)
    return writer.write([Run(5, {"id": [7] * 5})])


@pytest.mark.parametrize("outage", [TIMED_OUT, NOT_SENT])
def test_at_least_once_the_rows_after_it_are_sent_again_too_so_that_they_still_win(outage):
    errors = errors_of({2: outage}, may_repeat=True)
    assert sorted(errors) == [2, 3, 4] and all(isinstance(it, Unavailable) for it in errors.values())


def test_at_most_once_only_rows_that_nothing_has_overtaken_are_sent_again():
    errors = errors_of({0: NOT_SENT, 2: TIMED_OUT, 3: NOT_SENT, 4: NOT_SENT}, may_repeat=False)
    assert {at: error.nothing_written for at, error in errors.items()} == {
        0: False,
        2: False,
        3: True,
        4: True,
    }


@pytest.mark.parametrize(("takes_an_empty_write", "outages"), [(True, [True, False]), (False, [True, True])])
def test_a_replicas_failure_is_an_outage_unless_the_row_is_to_blame(takes_an_empty_write, outages):
    client, failure = StandIn({}), {0: TopologyError("failed to write")}
    columns = [("id", "int", "partition_key", 0), ("v", "int", "regular", -1)]
    client.query = lambda cql, *_: columns if ".columns" in cql else []
    client.write = lambda cql, rows: {} if takes_an_empty_write and cql.startswith("UPDATE") else failure
    writer = CassandraWriter(client, TableName("k", "t"), [["id"]], may_repeat=True)
    assert [isinstance(writer.write([Run(1, {"id": [7]})])[0], Unavailable) for _ in outages] == outages


def test_a_full_disk_is_an_outage_though_a_node_calls_the_request_invalid():
    words = "Write request failed because disk usage exceeds failure threshold"
    error = InvalidRequestException(0x2200, f"Guardrail replica_disk_usage violated: {words}", None)
    found = diagnose(error.to_exception(), "Cassandra")
    assert isinstance(found, Unavailable) and found.nothing_written and words in str(found)
