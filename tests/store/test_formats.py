"""Stores that earlier releases wrote, and ones that cannot be opened."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Barrier

import msgspec
import pytest

from cluster.pool.job import FORMAT
from cluster.pool.records import Records
from tests.store.stored_state import graph
from tests.support.pool import cli
from topology.api.errors import BadSetting
from topology.store import records
from topology.store.home import private_folder
from topology.store.opening import open_database, sqlite_url
from topology.store.positions import StoredPositions
from topology.store.schema import VERSION, migrate
from topology.store.scope import Scope
from topology.testing import Simulation


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_pool_resumes_from_a_store_of_each_format(start_pool, connect, version):
    path = private_folder("pool") / "state.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(Path(__file__).with_name(f"format-{version}.sql").read_text())

    pool = start_pool(1)

    status = pool.await_status("stored", lambda it: it["state"] == "active")
    assert status["components"]["source"]["counters"]["emitted"] == 0
    assert StoredPositions(Scope(connect(sqlite_url(path)), "stored"), "source").load() == {"next": 2}
    (letter,) = pool.dead_letters("stored")
    assert (letter["component"], letter["values"], letter["position"]) == ("parse", {"value": "{broken"}, "1")
    cli("dead-letters", "stored", "--replay")
    pool.await_status("stored", lambda it: it["components"]["parse"]["counters"]["executed"] == 1)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_state_windows_and_rules_resume_from_checkpoints_of_each_format(tmp_path, connect, version):
    with closing(sqlite3.connect(path := tmp_path / "state.db")) as connection:
        connection.executescript(Path(__file__).with_name(f"checkpoints-{version}.sql").read_text())

    with Simulation(graph(is_stopped=False), database=connect(sqlite_url(path))).run() as sim:
        assert sim.emitted("count") == [("a", 4), ("a", 5), ("a", 6)]
        assert len(sim.emitted("below")) == 6
        assert [row[-1] for row in sim.emitted("window")] == [55 / 6]
        assert sim.emitted("rule") == [({"rise": rise},) for rise in (5, 7, 9)]


def test_a_newer_record_of_a_topology_is_refused(database):
    with database.transaction() as sql:
        records.put(sql, "job", "future", msgspec.json.encode({"format": FORMAT + 1}))

    with pytest.raises(BadSetting, match=f"'future' has format {FORMAT + 1}.*Upgrade"):
        Records(database).load()


def test_a_damaged_file_is_named_and_left_as_it_is(tmp_path, connect):
    (path := tmp_path / "state.db").write_bytes(content := b"not a database" * 100)

    with pytest.raises(BadSetting, match=f"{path} is damaged"):
        migrate(connect(sqlite_url(path)))

    assert path.read_bytes() == content


def test_runs_that_start_together_can_all_create_the_store(tmp_path):
    together = Barrier(4)

    def create(url):
        with closing(open_database(url)) as database:
            together.wait(10)
            migrate(database)
            return StoredPositions(Scope(database, "job"), "spout").load()

    with ThreadPoolExecutor(4) as threads:
        for attempt in range(20):
            assert list(threads.map(create, [sqlite_url(tmp_path / f"{attempt}.db")] * 4)) == [{}] * 4
