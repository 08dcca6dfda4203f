"""EXACTLY_ONCE under the real engine, with workers that die between the database's commit and the ack."""

from contextlib import closing, suppress
from random import Random

from bolts import FlatMap, SqlInsert
from local_cluster import LocalCluster
from tests.sinks.databases import job, numbered
from topology import Config, Guarantee, Spout, TopologyBuilder
from topology.store.database import SqliteDatabase
from topology.testing import Simulation

ONCE = Guarantee.EXACTLY_ONCE
MESSAGES = 300


class Log(Spout):
    """It starts again from its saved position, as a Kafka consumer does."""

    outputs = ["id"]

    def open(self, context):
        self.positions, self.acked = context.positions, set()
        self.next = self.saved = context.positions.load().get("at", 0)

    def next_tuple(self):
        if self.next == MESSAGES:
            self.finish()
            return
        self.emit([self.next], id=self.next)
        self.next += 1

    def locate(self, id):
        return "log", id

    def ack(self, id):
        self.acked.add(id)

    def commit(self):
        while self.saved in self.acked:
            self.saved += 1
        self.positions.save({"at": self.saved})


class Crash(BaseException):
    pass


def crashing_sink(database, dice, crashes):
    class Crashing(SqlInsert):
        def execute_batch(self, batch):
            super().execute_batch(batch)
            if len(crashes) < 12 and dice.random() < 0.3:
                crashes.append(len(batch))
                self.cleanup()
                raise Crash

    return Crashing(database.url, f"{database.schema}.t", batch_size=60)


def doubling(sink, parallelism, workers, guarantee):
    builder = TopologyBuilder("store", Config(workers=workers, guarantee=guarantee))
    builder.set_spout("log", Log())
    builder.set_bolt("twice", FlatMap(lambda t: [[t.id]] * 2, outputs=["id"]), 2).shuffle_grouping("log")
    builder.set_bolt("sink", sink, parallelism).shuffle_grouping("twice")
    return builder.create_topology()


def run_with_crashes(database, guarantee):
    """Stops the job at its first crash, and resumes it at another parallelism."""
    database.create("id INT")
    crashes, workers = [], 1 if database.name == "duckdb" else 2
    sink = crashing_sink(database, Random(1), crashes)
    with closing(SqliteDatabase(None)) as store:
        with Simulation(doubling(sink, 3, workers, guarantee), database=store) as first, suppress(Crash):
            first.run()
        with Simulation(doubling(sink, 2, workers, guarantee), database=store) as second:
            while not second.drained:
                try:
                    second.run()
                except Crash:
                    second.kill_worker(second.last_worker, notice_within=0.1)
            assert second.dead_letters == []
    assert len(crashes) > 2
    return sorted(database.rows())


def test_each_tuple_is_one_row_through_crashes_and_a_rebalance(database):
    assert run_with_crashes(database, ONCE) == sorted(numbered(MESSAGES) * 2)


def test_the_same_faults_repeat_rows_at_least_once(sqlite):
    assert len(run_with_crashes(sqlite, Guarantee.AT_LEAST_ONCE)) > 2 * MESSAGES


def test_a_repeat_is_passed_on_and_not_written(stand_in):
    stand_in.create_table("t", "id INT")
    with Simulation(job(SqlInsert(stand_in.url, "t"), numbered(5), guarantee=ONCE)) as sim:
        sim.run_until(lambda: stand_in.commits)
        stand_in.drop_at("after commit")
        sim.run()
        assert stand_in.connections == 2
        assert [it.split()[1] for it in stand_in.statements if "COPY" in it][-2:] == [
            '"public"."topology_seen"',
            '"public"."topology_fences"',
        ]
        assert sim.emitted("sink") == stand_in.rows("t") == numbered(5)


def test_a_replayed_dead_letter_is_written(sqlite):
    sqlite.create("id INT CHECK (id <> 7)")
    with Simulation(job(SqlInsert(sqlite.url, "t", batch_size=4), numbered(20), guarantee=ONCE)) as sim:
        sim.run()
        sqlite.run("ALTER TABLE t RENAME TO before")
        sqlite.create("id INT")
        sim.replay_dead_letters()
        sim.run_until(lambda: not sim.dead_letters)
    assert sqlite.rows() == [(7,)]


def test_halving_stores_the_rest_once(sqlite):
    """A deferred key fails the commit, where no row can be blamed."""

    class Deferring(SqlInsert):
        def execute_batch(self, batch):
            self._writer.open()
            self._writer._database.query("PRAGMA foreign_keys = ON")
            super().execute_batch(batch)

    sqlite.run("CREATE TABLE parent (id INTEGER PRIMARY KEY)")
    sqlite.run("INSERT INTO parent VALUES (0), (1), (3)")
    sqlite.create("id INT REFERENCES parent DEFERRABLE INITIALLY DEFERRED")
    with Simulation(job(Deferring(sqlite.url, "t"), numbered(4), guarantee=ONCE)) as sim:
        assert [letter.values for letter in sim.run().dead_letters] == [{"id": 2}]
    assert sqlite.rows() == [(0,), (1,), (3,)]


def test_a_bounded_job_that_is_run_again_starts_afresh(sqlite):
    topology = job(SqlInsert(sqlite.url, "t", create=True), numbered(3), guarantee=ONCE)
    for _ in range(2):
        LocalCluster().run(topology, timeout=60)
    assert sqlite.rows() == numbered(3) * 2
    assert len(sqlite.rows("topology_fences")) == 1


def test_tasks_that_start_together_share_new_tables(database):
    sink = SqlInsert(database.url, f"{database.schema}.t", create=True, batch_size=50)
    LocalCluster().run(job(sink, numbered(600), parallelism=4, guarantee=ONCE), timeout=100)
    assert sorted(database.rows()) == numbered(600)
    assert len(database.rows("topology_fences")) == 4


def test_a_dry_run_makes_no_side_tables(sqlite, capsys):
    LocalCluster().run(
        job(SqlInsert(sqlite.url, sqlite.create("id INT")), numbered(1), guarantee=ONCE), dry=True
    )
    assert "id=0" in capsys.readouterr().out
    assert sqlite.run("SELECT name FROM sqlite_master") == [("t",)]
