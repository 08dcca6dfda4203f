"""SqlInsert against the Vertica stand-in: how many loads it makes, and what it does about faults."""

from datetime import UTC, date, datetime, time

import pytest

from bolts.sinks.sql import SqlInsert
from local_cluster import LocalCluster
from tests.sinks.databases import job, numbered, reasons
from tests.support.vertica.copy import Copy
from topology import Guarantee, TopologyFailed
from topology.testing import Simulation, run_bolt

ROWS = numbered(10)


@pytest.fixture
def sink(stand_in):
    stand_in.create_table("t", "id INT")
    return SqlInsert(f"{stand_in.url}&connection_timeout=1", "t")


def outage(sim):
    return sim.status().components["sink"].outage


def test_many_rows_take_few_loads(stand_in):
    stand_in.create_table("t", "id INT")
    LocalCluster().run(job(SqlInsert(stand_in.url, "t"), numbered(200_000)))
    assert stand_in.rows("t") == numbered(200_000)
    assert stand_in.loads("t") <= 4


def test_one_bad_row_in_a_hundred_costs_three_copies_and_one_commit(stand_in):
    stand_in.create_table("t", "id INT, k INT UNIQUE ENABLED, v INT CHECK (v >= 0), took INTERVAL")
    faults = {50: {"k": 0}, 150: {"v": -1}, 250: {"took": "a | while\n"}, 350: {"v": 0.5}}
    rows = [{"id": n, "k": n, "v": 1, "took": None} | faults.get(n % 400, {}) for n in range(100_000)]
    result = run_bolt(SqlInsert(stand_in.url, "t"), rows)
    why = reasons(result)
    assert sorted(why) == list(range(50, 100_000, 100))
    assert "(k)" in why[50] and "v >= 0" in why[150] and "(took)" in why[250] and "'v'" in why[350]
    assert [row[0] for row in stand_in.rows("t")] == [n for n in range(100_000) if n not in why]
    assert (stand_in.copies, stand_in.commits, stand_in.loads("t")) == (3, 1, 1)


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_row_is_no_duplicate_of_one_that_is_refused(stand_in, is_stored):
    # No field feeds `site`, so no query finds the row that breaks the second key.
    stand_in.create_table("t", "id INT UNIQUE ENABLED, k INT, site INT DEFAULT 1, UNIQUE (k, site) ENABLED")
    rows = [{"id": 0, "k": 0}, {"id": 1, "k": 0}, {"id": 1, "k": 1}, {"id": 1, "k": 2}]
    for batch in [rows[:1], rows[1:]] if is_stored else [rows]:
        run_bolt(SqlInsert(stand_in.url, "t"), batch)
    assert stand_in.rows("t") == [(0, 0, 1), (1, 1, 1)]


def test_a_batch_that_is_all_duplicates_commits_nothing(stand_in):
    stand_in.create_table("t", "id INT, part INT, PRIMARY KEY (id, part) ENABLED")
    rows = [{"id": n // 2, "part": n % 2} for n in range(500)]
    run_bolt(SqlInsert(stand_in.url, "t"), rows)
    assert len(run_bolt(SqlInsert(stand_in.url, "t"), rows).dead_letters) == 500
    assert (stand_in.copies, stand_in.loads("t")) == (3, 1)


def test_without_temporary_tables_bad_rows_are_found_by_halves(stand_in):
    stand_in.create_table("t", "id INT CHECK (id % 10 <> 3)")
    stand_in.allows_temporary_tables = False
    stand_in.max_containers = 101
    result = run_bolt(SqlInsert(stand_in.url, "t"), [{"id": n} for n in range(1000)])
    assert sorted(reasons(result)) == list(range(3, 1000, 10))
    assert (len(stand_in.rows("t")), stand_in.loads("t")) == (900, 1)


def test_a_row_that_the_server_skips_is_noticed_by_the_count(stand_in, sink, monkeypatch):
    def parse_without_sevens(copy, data, parse=Copy.parse):
        return parse(copy, data.replace(b"7\n", b"\n"))

    monkeypatch.setattr(Copy, "parse", parse_without_sevens)
    why = reasons(run_bolt(sink, [{"id": n} for n in range(10)]))
    assert list(why) == [7] and "loaded 0 rows of 1" in why[7]
    assert stand_in.rows("t") == [row for row in ROWS if row != (7,)]


def test_a_refusal_that_is_no_rows_fault_loses_none(stand_in, sink):
    stand_in.fail_at("load", "54000", "Too many data partitions")
    assert run_bolt(sink, [{"id": n} for n in range(10)]).dead_letters == []
    assert sorted(stand_in.rows("t")) == ROWS


@pytest.mark.parametrize(
    ("type", "good", "stored", "bad", "cause"),
    [
        ("DATE", "2027-01-02", date(2027, 1, 2), datetime(2027, 1, 2, 3), "time of day"),
        ("DATE", date(2027, 1, 2), date(2027, 1, 2), "01/02/2027", "ISO 8601"),
        ("TIME", "10:15", time(10, 15), time(10, tzinfo=UTC), "time zone"),
        ("TIME", "00:00", time(0), "24:00:00", "the end of a day"),
        ("TIMESTAMP", date(2027, 1, 2), datetime(2027, 1, 2), 1798884000, "ISO 8601"),
        (
            "TIMESTAMP",
            "2027-01-02T00:00:00.000000000Z",
            datetime(2027, 1, 2),
            "2027-01-02T00:00:00.0000001",
            "rounded",
        ),
        (
            "TIMESTAMP(3)",
            datetime(2027, 1, 2),
            datetime(2027, 1, 2),
            datetime(2027, 1, 2, 0, 0, 0, 1),
            "rounded",
        ),
        ("UUID", None, None, "12345", "UUID"),
        ("VARBINARY(2)", b"ab", b"ab", b"abc", "too long"),
        ("VARCHAR", b"a" * 80, "a" * 80, b"a" * 81, "too long"),
    ],
)
def test_what_vertica_would_alter_is_caught_before_sending(stand_in, type, good, stored, bad, cause):
    stand_in.create_table("t", f"id INT, v {type}")
    result = run_bolt(SqlInsert(stand_in.url, "t"), [{"id": 0, "v": good}, {"id": 1, "v": bad}])
    assert stand_in.rows("t") == [(0, stored)]
    assert cause in reasons(result)[1]
    assert stand_in.copies == 1


def test_a_table_in_another_schema_is_named_in_full(stand_in):
    stand_in.create_table("mqtt.t", "id INT")
    with pytest.raises(TopologyFailed, match=r"Did you mean 'mqtt\.t'"):
        LocalCluster().run(job(SqlInsert(stand_in.url, "t"), ROWS))


def test_a_field_cannot_feed_an_identity_column(stand_in):
    stand_in.create_table("t", "id IDENTITY")
    with pytest.raises(TopologyFailed, match="fills column 'id'"):
        LocalCluster().run(job(SqlInsert(stand_in.url, "t"), ROWS))


@pytest.mark.parametrize("guarantee", [Guarantee.AT_MOST_ONCE, Guarantee.AT_LEAST_ONCE])
@pytest.mark.parametrize("point", ["data", "end of data", "load"])
@pytest.mark.parametrize("fault", ["drop", "error"])
def test_a_failure_before_the_commit_is_retried_under_either_guarantee(
    stand_in, sink, fault, point, guarantee
):
    if fault == "drop":
        stand_in.drop_at(point)
    else:
        stand_in.fail_at(point, "53200", "Out of memory")
    with Simulation(job(sink, ROWS, guarantee=guarantee, max_attempts=1)) as sim:
        sim.run()
        assert sim.dead_letters == []
    assert (stand_in.rows("t"), stand_in.copies) == (ROWS, 2)


@pytest.mark.parametrize(
    ("point", "guarantee", "times"),
    [
        ("before commit", Guarantee.AT_LEAST_ONCE, 1),
        ("after commit", Guarantee.AT_LEAST_ONCE, 2),
        ("before commit", Guarantee.AT_MOST_ONCE, 0),
        ("after commit", Guarantee.AT_MOST_ONCE, 1),
    ],
)
def test_an_unanswered_commit_is_retried_only_at_least_once(stand_in, sink, point, guarantee, times):
    stand_in.drop_at(point)
    with Simulation(job(sink, ROWS, guarantee=guarantee)) as sim:
        sim.run()
    assert stand_in.rows("t") == ROWS * times


def test_a_silent_server_times_out(stand_in, sink):
    stand_in.hang_at("load")
    with Simulation(job(sink, ROWS)) as sim:
        sim.run_until(lambda: outage(sim))
        assert "timed out" in outage(sim)
        sim.run()
    assert stand_in.rows("t") == ROWS


def test_a_load_that_always_outlasts_the_timeout_is_given_longer(stand_in, sink):
    stand_in.dawdle_at("load", 1.2, times=10)
    with Simulation(job(sink, ROWS)) as sim:
        sim.run()
    assert stand_in.rows("t") == ROWS and stand_in.copies < 10


def test_the_job_waits_for_a_server_that_is_down(stand_in, sink):
    stand_in.stop()
    with Simulation(job(sink, ROWS, max_attempts=1)) as sim:
        sim.advance(120)
        assert f"127.0.0.1:{stand_in.port}" in outage(sim)
        stand_in.start()
        sim.run()
        assert sim.dead_letters == []
    assert stand_in.rows("t") == ROWS


def test_too_many_containers_is_an_outage_and_nothing_is_acked_meanwhile(stand_in):
    stand_in.create_table("t", "id INT")
    stand_in.max_containers = 3
    with Simulation(job(SqlInsert(stand_in.url, "t", batch_size=2), ROWS, max_attempts=1)) as sim:
        sim.advance(120)
        assert "Too many ROS containers" in outage(sim)
        assert sim.emitted("sink") == stand_in.rows("t") == ROWS[:6]
        assert sim.status().components["rows"].counters.acked == 6
        stand_in.stop()
        stand_in.merge_out()
        stand_in.start()
        sim.run()
    assert stand_in.rows("t") == ROWS


def test_a_lost_grant_stops_the_job(stand_in, sink):
    stand_in.fail_at("load", "42501", "Permission denied for relation t")
    with pytest.raises(TopologyFailed, match=r"Permission denied.*grants"):
        LocalCluster().run(job(sink, ROWS))


def test_a_key_that_the_table_has_twice_is_a_dead_letter(stand_in):
    stand_in.create_table("t", "id INT, v INT")
    run_bolt(SqlInsert(stand_in.url, "t"), [{"id": 7, "v": 0}] * 2)
    why = reasons(run_bolt(SqlInsert(stand_in.url, "t", key="id"), [{"id": n, "v": 1} for n in range(500)]))
    assert list(why) == [7] and "several rows with this key (id)" in why[7]
    assert (len(stand_in.rows("t")), stand_in.copies) == (501, 4)


@pytest.mark.parametrize("point", ["merge", "before commit", "after commit"])
def test_an_upsert_that_is_cut_off_repeats_no_row(stand_in, point):
    stand_in.create_table("t", "id INT")
    stand_in.drop_at(point)
    assert run_bolt(SqlInsert(stand_in.url, "t", key="id"), [{"id": n} for n in range(10)]).emitted == ROWS
    assert stand_in.rows("t") == ROWS
