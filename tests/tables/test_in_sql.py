import pytest

from bolts import FillTables
from local_cluster import LocalCluster
from spouts import IterableSpout
from tests.sinks.conftest import database, duck, postgresql, sqlite, stand_in  # noqa: F401
from tests.tables.contract import LEVEL, ROOM, TablesContract
from tests.tables.specs import FIELDS, Running, by_id, column, fill, filling, living_room, message
from topology import GraphError
from topology.testing import run_bolt


class Schema:
    def __init__(self, database):  # noqa: F811
        self.url, self.run = database.url, database.run
        self._has_schemas = database.name != "sqlite"
        self.keyspace = database.schema if database.name in ("postgres", "vertica") else "iot"

    def quoted(self, table):
        return f'{self.keyspace}."{table}"' if self._has_schemas else f'"{self.keyspace}.{table}"'

    def select(self, table, columns):
        return sorted(self.run(f"SELECT {columns} FROM {self.quoted(table)}"))


class TestSql(TablesContract):
    @pytest.fixture
    def place(self, database):  # noqa: F811
        return Schema(database)


@pytest.fixture
def file(sqlite):  # noqa: F811
    return Schema(sqlite)


def test_a_collection_is_stored_as_json(file):
    fill(file.url, [by_id("t", column("tags", "list<int>", path="tags"))], [message(0, {"tags": [1, "2"]})])
    assert file.select("t", "tags") == [("[1,2]",)]


def test_the_two_bolts_may_hear_of_a_change_in_either_order(file):
    old, new = [by_id("old", LEVEL)], [by_id("new", ROOM)]
    with Running(file.url, old) as job:
        job.reconfigure(new, ["fill"])
        job.finish(message(0, {}))
        job.reconfigure([by_id("newer", ROOM)], ["route"])
        job.feed(message(1, {}))
        job.run_until(lambda: job.status().components["fill"].outage)
        job.reconfigure([by_id("newer", ROOM)], ["fill"])
        job.finish()
        assert job.dead_letters == []
    assert (file.select("old", "id"), file.select("newer", "id")) == ([("0",)], [("1",)])


def test_a_spec_that_never_comes_gives_dead_letters(file):
    (letter,) = run_bolt(FillTables(file.url, []), [{"table": "iot.t", **message(0, {})}]).dead_letters
    assert "no spec for iot.t" in letter.reason


def test_messages_that_share_a_time_and_so_a_key_are_counted(file, caplog):
    with Running(file.url, [living_room("iot")]) as job:
        job.finish(*(message(0, {"value": n}) | {"message_id": str(n)} for n in range(3)))
        assert job.status().components["fill"].gauges == {"same_key": 2}
    assert "add a MessageId column" in caplog.text


def test_a_dry_run_prints_rows_and_makes_no_table(file, tmp_path, capsys):
    spout = IterableSpout([message(0, {"level": "1.5"})], FIELDS)
    LocalCluster().run(filling(spout, file.url, [by_id("t", LEVEL)]), timeout=60, dry=True)
    assert "iot.t: id='0', level=1.5\n" in capsys.readouterr().out
    assert not (tmp_path / "test.db").exists()


def test_the_url_may_come_from_the_environment(file, monkeypatch):
    monkeypatch.setenv("DATABASE", file.url)
    fill("${DATABASE}", [by_id("t")], [message(0, {})])
    assert file.select("t", "id") == [("0",)]


def test_it_says_when_the_router_is_missing(file):
    with pytest.raises(GraphError, match="RouteToTables"):
        run_bolt(FillTables(file.url, []), [message(0, {})])
