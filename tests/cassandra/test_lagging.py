"""A node that has yet to hear of a change to the schema. A stand-in client holds it back."""

import pytest

from topology import Unavailable
from topology.api.errors import BadSetting
from topology.connect.cassandra.fitting import Run
from topology.connect.cassandra.writer import CassandraWriter
from topology.connect.sql.tables import TableName

NO_TABLE = []
OLD = [("id", "int", "partition_key", 0)]
NEW = [*OLD, ("added", "int", "regular", -1)]
ROW = [Run(1, {"id": [1], "added": [2]})]


class Nodes:
    """Each node has its own columns for the table k.t. A plain query goes to the first."""

    settings, unset = "Cassandra", object()

    def __init__(self, *columns):
        self.columns, self.written = columns, []

    def query(self, *question):
        return self.query_each(*question)[0]

    def query_each(self, cql, *parameters):
        if ".tables" in cql:
            return [[("k", "t")] if columns else [] for columns in self.columns]
        return [columns if parameters == ("k", "t") else [] for columns in self.columns]

    def prepare(self, cql, keyspace):
        return cql

    def write(self, statement, rows):
        self.written += rows.values()
        return {}


def writer_for(nodes, shapes=(["id", "added"],), table="t"):
    return CassandraWriter(nodes, TableName("k", table), shapes, may_repeat=False)


@pytest.mark.parametrize("table", ["t", "T"])
@pytest.mark.parametrize("behind", [NO_TABLE, OLD], ids=["table", "column"])
def test_a_name_is_missing_only_if_every_node_lacks_it(behind, table):
    with pytest.raises(Unavailable, match=r"differ on the schema of k\.t"):
        writer_for(Nodes(behind, NEW, NEW), table=table)
    with pytest.raises(BadSetting, match=r"has no (table|column)"):
        writer_for(Nodes(behind, behind, behind), table=table)


@pytest.mark.parametrize(
    ("at_first", "behind"), [(NEW, NO_TABLE), (NEW, OLD), (OLD, OLD)], ids=["table", "column", "added since"]
)
def test_a_running_writer_waits_for_the_node_and_blames_no_row(at_first, behind):
    nodes = Nodes(at_first, at_first)
    writer = writer_for(nodes, shapes=[])
    nodes.columns = behind, NEW
    with pytest.raises(Unavailable) as outage:
        writer.write(ROW)
    assert outage.value.nothing_written and not nodes.written
    nodes.columns = NEW, NEW
    assert writer.write(ROW) == {} and len(nodes.written) == 1
