import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bolts.tables.in_cassandra import replication
from bolts.tables.spec import SpecError, read_spec, read_specs, table_name
from tests.tables.specs import by_id, column, full_log, living_room
from topology.connect.cassandra.types import parse_type


def test_a_spec_is_named_and_keyed_as_cassandra_would():
    spec = read_spec(full_log("My-Keyspace"))
    assert spec.name == table_name("my keyspace", "FULL_LOG") == "my_keyspace.full_log"
    assert spec.key == ("messagetype", "id", "time", "device")
    assert spec.as_json() == full_log("My-Keyspace")


def test_what_is_optional_may_be_absent_or_null():
    nulls = {"name": "a", "source": "Content", "type": None, "sourcePath": None, "key": None}
    spec = read_spec(by_id("t", nulls, {"name": "b", "source": "None", "key": "None"}, filters=None))
    assert [str(each.type) for each in spec.columns] == ["text"] * 3 and spec.key == ("id",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": None}, "table: it is missing"),
        ({"table": 7}, "table: it must be quoted text"),
        ({"table": "t" * 49}, "table: .* 48 characters"),
        ({"keyspace": "温度"}, "keyspace: it needs an ASCII letter"),
        ({"keyspace": "System_Auth"}, "keyspace: .* kept for Cassandra"),
        ({"filter": {}}, "filter: there is no such key. Did you mean 'filters'"),
        ({"filters": {"deviceID": "a"}}, "filters.deviceID: .* 'deviceId'"),
        ({"filters": {"deviceId": ["a", "b"]}}, "filters.deviceId: it must be quoted text"),
        ({"filters": []}, "filters must be an object"),
        ({"contentType": None}, "contentType: it must be \"json\", since 'value'"),
        ({"columns": []}, "columns: it must be a list of 1 to 500"),
        ({"columns": [column("a")] * 501}, "columns: it must be a list of 1 to 500"),
        ({"columns": ["a"]}, r"columns\[0\] must be an object"),
        ({"columns": [column("a", key="Clustering")]}, 'columns: at least one needs "key": "Partition"'),
    ],
)
def test_a_wrong_spec_is_refused_by_its_key(change, message):
    with pytest.raises(SpecError, match=f"^{message}"):
        read_spec(living_room("iot") | change)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (column("ID"), "name: an earlier column is 'id' too"),
        (column("a text, b"), "name: it must be up to 63 letters"),
        (column("a", "text, b text"), "type: ',' follows the type text"),
        (column("a", "text); DROP TABLE t; --"), r"type: '\)' follows"),
        (column("a", "dubble"), "type: .* Did you mean 'double'"),
        (column("a", "counter"), "type: .* Counters cannot"),
        (column("a", "map<text>"), "type: a map type is written like map<text, int>"),
        (column("a", "list<list<int>>"), "type: .* write frozen<list<int>>"),
        (column("a", "list<" * 150), "type: a type has at most 500"),
        (column("a", "set<int>", key="Clustering"), "type: a key cannot be"),
        (column("a", "int", "Received"), "type: Received is a time"),
        (column("a", source="deviceId"), "source: .* Did you mean 'DeviceId'"),
        (column("a", source=None), "source: it is missing"),
        (column("a", source="DeviceId", path="a"), "sourcePath: only Content and Properties"),
        (column("a", path="$..a"), "sourcePath: a path has only keys and indexes"),
        (column("a", path="a[*].b"), "sourcePath: a path has only keys and indexes"),
        (column("a", key="Primary"), "key: it cannot be 'Primary'"),
        (column("a", source="None", key="Partition"), "key: the source None"),
    ],
)
def test_a_wrong_column_is_refused_by_its_key(wrong, message):
    with pytest.raises(SpecError, match=rf"^tables\[1\].columns\[1\].{message}"):
        read_specs([by_id("good"), by_id("bad", wrong)])


def test_tables_are_told_apart_by_keyspace_too():
    assert list(read_specs([full_log("a"), full_log("b")])) == ["a.full_log", "b.full_log"]
    with pytest.raises(SpecError, match=r"tables\[1\].table: an earlier spec is for a_b.full_log"):
        read_specs([full_log("a-b"), full_log("A_B")])


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        (" VARCHAR ", "text"),
        ("frozen<tuple<double,double>>", "tuple<double, double>"),
        ("Frozen < Map<text,list<int>> >", "frozen<map<text, frozen<list<int>>>>"),
        ("vector<float,3>", "vector<float, 3>"),
    ],
)
def test_a_type_has_one_spelling(typed, written):
    assert str(parse_type(typed)) == written and parse_type(written) == parse_type(typed)


WORDS = [
    "list",
    "map",
    "tuple",
    "frozen",
    "vector",
    "int",
    "text",
    "<",
    ">",
    ",",
    "3",
    " ",
    "'",
    '"',
    ";",
    ")",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=10).map("".join))
def test_any_text_is_a_plain_type_or_is_refused(text):
    try:
        written = str(read_spec(by_id("t", column("a", text))).columns[1].type)
    except SpecError as error:
        assert str(error).startswith("columns[1].type: ")
    else:
        assert not set(written) & set("'\";)") and str(parse_type(written)) == written


def test_a_keyspace_gets_three_copies_where_there_are_nodes_for_them():
    written = replication(["west"] * 5 + ["o'east"] * 2)
    assert written == "{'class': 'NetworkTopologyStrategy', 'o''east': 2, 'west': 3}"
