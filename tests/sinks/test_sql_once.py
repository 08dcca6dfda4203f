"""EXACTLY_ONCE, with a sink's tasks driven by hand: each fault is placed just where it would hurt."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest

from bolts.sinks.sql import SqlInsert
from tests.sinks.conftest import NEEDS_VERTICA
from topology import BadSetting, Config, Guarantee, Unavailable
from topology.api.context import Context
from topology.api.tuples import Batch, Rows, Stream
from topology.connect.sql import writer
from topology.engine.identity import LaneKind, identify, lane_of

STREAM = Stream("rows", "default", ("id",))
LANE = lane_of(LaneKind.LASTING, "partition")
PAUSES = [
    ("postgresql", "load"),
    ("postgresql", "commit"),
    ("stand-in", "commit"),
    pytest.param("vertica", "commit", marks=NEEDS_VERTICA),
]


class Store:
    """What a sink asks of the topology's store."""

    def __init__(self, identity="aa" * 32):
        self.identity = lambda: identity
        self.job = "01"


class Task:
    def __init__(self, sink, store, term, index, count):
        self.sink, self.finished, self.failed = sink, {}, []
        sink.fail = lambda tup, reason: self.failed.append(tup.id)
        context = Context(
            topology="test",
            component="sink",
            task_id=index,
            task_index=index,
            task_count=count,
            config=Config(guarantee=Guarantee.EXACTLY_ONCE),
            inputs=(STREAM,),
            dry_run=False,
            launch_directory=Path.cwd(),
            positions=SimpleNamespace(load=dict, save=lambda positions: None),
            journal=store,
            log=logging.getLogger(__name__),
            clock=float,
            new_term=lambda: term,
            job=lambda: store.job,
            finished=self.finished,
            wake=None,
            task_ids={},
        )
        sink.prepare(context)

    @property
    def database(self):
        return self.sink._writer._database

    def write(self, *numbers, ids=None):
        self.sink.execute_batch(Batch([Rows(STREAM, [list(ids or numbers)], None, identify(LANE, numbers))]))

    def is_turned_away(self, *numbers):
        """As the engine does, it tries again after an outage."""
        for _ in range(2):
            with pytest.raises(Unavailable):
                self.write(*numbers)
        return True


@pytest.fixture
def tasks():
    """Starts a task of a sink that writes to the table t."""

    def start(database, term=1, index=0, count=1, store=None, **options):
        sink = SqlInsert(database.url, f"{database.schema}.t", **options)
        stack.callback(sink.cleanup)
        return Task(sink, store or usual, term, index, count)

    usual = Store()
    with ExitStack() as stack:
        yield start


def stored(database):
    return sorted(id for (id,) in database.rows())


def test_a_replay_is_not_written_by_the_same_task_or_its_successor(database, tasks):
    database.create("id INT")
    first = tasks(database)
    first.write(0, 1)
    first.write(1, 2)
    tasks(database, term=2).write(0, 2, 3)
    assert stored(database) == [0, 1, 2, 3]


def test_equal_rows_of_different_messages_are_all_written(database, tasks):
    database.create("id INT")
    tasks(database).write(0, 1, 2, ids=[7, 7, 7])
    assert stored(database) == [7, 7, 7]


@pytest.mark.parametrize("took_effect", [True, False])
def test_a_commit_with_no_answer_is_settled_by_the_database(database, tasks, took_effect):
    def commit():
        del task.database.commit
        if took_effect:
            task.database.commit()
        raise Unavailable("the connection was lost")

    database.create("id INT")
    task = tasks(database)
    task.write(0)
    task.database.commit = commit
    with pytest.raises(Unavailable):
        task.write(1, 2)
    task.write(1, 2, 3)
    assert stored(database) == [0, 1, 2, 3]


@pytest.mark.parametrize(("before", "after"), [(1, 1), (3, 1), (1, 2)])
def test_a_worker_that_wakes_after_its_replacement_writes_nothing(database, tasks, before, after):
    database.create("id INT")
    old = [tasks(database, term=1, index=index, count=before) for index in range(before)]
    for index, task in enumerate(old):
        task.write(index)
    new = [tasks(database, term=2, index=index, count=after) for index in range(after)]
    new[-1].write(*range(before), 8)
    assert old[-1].is_turned_away(8, 9)
    new[0].write(9)
    assert stored(database) == [*range(before), 8, 9]


def test_rivals_of_one_term_still_write_each_row_once(database, tasks):
    database.create("id INT")
    rivals = [tasks(database), tasks(database)]
    for number in range(3):
        for task in rivals:
            try:
                task.write(number)
            except Unavailable:
                task.write(number)
    assert stored(database) == [0, 1, 2]


def test_a_task_that_restarts_leaves_its_siblings_alone(database, tasks):
    database.create("id INT")
    tasks(database, term=1, index=0, count=2).write(0)
    sibling = tasks(database, term=2, index=1, count=2)
    sibling.write(1)
    tasks(database, term=3, index=0, count=2).write(0, 2)
    sibling.write(3)
    assert stored(database) == [0, 1, 2, 3]


@pytest.mark.parametrize(("database", "point"), PAUSES, indirect=["database"])
@pytest.mark.parametrize("count", [1, 2])
def test_a_paused_worker_loses_its_locks(database, tasks, monkeypatch, point, count):
    """Its uncommitted rows hold their keys, and at the commit it holds its fence too."""

    def pause_once(call):
        def paused_call(*arguments):
            if not paused.is_set() and (point == "commit" or rows[-1] in arguments[0].values[0]):
                paused.set()
                assert woken.wait(60)
            return call(*arguments)

        return paused_call

    database.create(f"id INT {database.primary_key}")
    old, paused, woken, rows = tasks(database), Event(), Event(), range(20_000 if point == "load" else 2)
    old.write(0)
    target, name = (old.database, "commit") if point == "commit" else (writer, "fit_every_row")
    monkeypatch.setattr(target, name, pause_once(getattr(target, name)))
    with ThreadPoolExecutor() as threads:
        zombie = threads.submit(old.write, *rows[1:])
        try:
            assert paused.wait(60)
            new = tasks(database, term=2, count=count)
            new.write(*rows)
        finally:
            woken.set()
        assert isinstance(zombie.exception(), Unavailable)
    assert (stored(database), new.failed) == (list(rows), [])


def test_a_refused_row_fails_again_in_a_replay_and_the_stored_ones_do_not(database, tasks):
    database.create(f"id INT {database.primary_key} CHECK (id >= 0)")
    for term in (1, 2):
        task = tasks(database, term)
        task.write(0, 1, 2, 3, 4, ids=[0, -1, "x", 3, 3])
        assert task.failed == [-1, "x", 3]
    assert stored(database) == [0, 3]


def test_a_new_job_clears_its_own_records_and_nobody_elses(database, tasks):
    database.create("id INT")
    ours, theirs = Store(), Store("bb" * 32)
    (old := tasks(database, term=5, store=ours)).write(0)
    tasks(database, store=theirs).write(0)
    ours.job = "02"
    tasks(database, term=1, store=ours).write(0)
    assert sorted(row[2] for row in database.rows("topology_seen")) == ["01", "02"]
    assert old.is_turned_away(0, 1)
    tasks(database, term=2, store=theirs).write(0)
    tasks(database, term=2, store=ours).write(0)
    assert stored(database) == [0, 0, 0]


def test_a_fresh_start_that_is_called_off_clears_nothing(sqlite, tasks):
    sqlite.create("id INT")
    tasks(sqlite, store=(store := Store())).write(0)
    store.job = "02"
    tasks(sqlite, term=2, store=store)
    store.job = "01"
    tasks(sqlite, term=3, store=store).write(0)
    assert stored(sqlite) == [0]


def test_records_shrink_as_the_source_finishes(database, tasks):
    database.create("id INT")
    task = tasks(database)
    for first in range(0, 6000, 1200):
        task.finished[LANE] = first
        task.write(*range(first, first + 1200))
    assert len(database.rows("topology_seen")) == 2  # The floors, and the last batch.
    tasks(database, term=2).write(0, 5999, 6000)
    assert stored(database) == list(range(6001))


def test_it_creates_its_tables_and_the_users(database, tasks):
    for term in (1, 2):
        tasks(database, term, create=True, key="id").write(0, 1)
    assert stored(database) == [0, 1]


def test_records_of_another_format_stop_the_job(sqlite, tasks):
    sqlite.create("id INT")
    tasks(sqlite).write(0)
    sqlite.run("UPDATE topology_seen SET format = 2")
    with pytest.raises(BadSetting, match="in format 2"):
        tasks(sqlite)
    sqlite.run("ALTER TABLE topology_fences DROP COLUMN term")
    with pytest.raises(BadSetting, match="no column 'term'"):
        tasks(sqlite)


def test_a_user_who_may_not_create_tables_is_given_statements_that_work(postgresql, tasks):
    user = postgresql.schema
    postgresql.create("id INT")
    postgresql.run(f"CREATE ROLE {user}; GRANT USAGE ON SCHEMA {user} TO {user}; GRANT INSERT ON t TO {user}")
    limited = SimpleNamespace(url=f"{postgresql.url}%20-crole%3D{user}", schema=postgresql.schema)
    with pytest.raises(BadSetting, match="needs two tables") as refusal:
        tasks(limited)
    postgresql.run(str(refusal.value).partition("after: ")[2])
    postgresql.run(f"GRANT SELECT, INSERT, UPDATE, DELETE ON topology_fences, topology_seen TO {user}")
    for term in (1, 2):
        tasks(limited, term).write(0)
    assert stored(postgresql) == [0]


def test_a_vertica_user_who_may_not_create_tables_is_told(stand_in, tasks):
    stand_in.create_table("t", "id INT")
    stand_in.allows_new_tables = False
    with pytest.raises(BadSetting, match=r"needs two tables.*CREATE TABLE"):
        tasks(SimpleNamespace(url=stand_in.url, schema="public"))
