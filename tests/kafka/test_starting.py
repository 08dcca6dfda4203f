"""Where a job starts, and where it resumes."""

from unittest.mock import Mock

import pytest
from confluent_kafka import OFFSET_INVALID
from confluent_kafka.admin import AdminClient

from spouts.kafka import FirstOffset, KafkaSpout
from tests.support.kafka_task import SavedPositions
from topology import Guarantee, Unavailable


@pytest.mark.parametrize(
    ("strategy", "commit", "first"),
    [
        (FirstOffset.EARLIEST, 2, 0),
        (FirstOffset.LATEST, 2, 5),
        (FirstOffset.UNCOMMITTED_EARLIEST, 2, 2),
        (FirstOffset.UNCOMMITTED_EARLIEST, None, 0),
        (FirstOffset.UNCOMMITTED_LATEST, 2, 2),
        (FirstOffset.UNCOMMITTED_LATEST, None, 5),
    ],
)
def test_a_new_job_starts_where_its_strategy_says(kafka, topic, group, spout, start, strategy, commit, first):
    kafka.produce(topic, [b"old"] * 5)
    if commit:
        kafka.commit(group, topic, commit)
    task = start(spout(first_offset=strategy))
    kafka.produce(topic, [b"new"])
    assert task.read(6 - first) == list(range(first, 6))


def test_a_crash_before_any_commit_skips_nothing_under_latest(kafka, topic, spout, start):
    kafka.produce(topic, [b"old"] * 5)
    start(spout(first_offset=FirstOffset.LATEST))
    kafka.produce(topic, [b"new"] * 2)
    assert start(spout(first_offset=FirstOffset.LATEST)).read(2) == [5, 6]


def test_earliest_starts_over_for_a_new_job_but_not_after_a_crash(kafka, topic, spout, start, commits):
    earliest = spout(first_offset=FirstOffset.EARLIEST)
    kafka.produce(topic, [b"x"] * 2)
    crashed = start(earliest)
    crashed.read(2)
    crashed.ack(0)
    commits(crashed, 1)
    assert start(earliest).read(1) == [1]
    assert start(earliest, SavedPositions()).read(2) == [0, 1]


@pytest.mark.parametrize("strategy", [FirstOffset.UNCOMMITTED_EARLIEST, FirstOffset.UNCOMMITTED_LATEST])
def test_an_expired_group_neither_rewinds_nor_skips(kafka, topic, group, spout, start, commits, strategy):
    first = start(spout(first_offset=strategy))
    kafka.produce(topic, [b"x"] * 5)
    first.read(5)
    first.ack(0, 1, 2)
    first.spout.close()
    kafka.delete_group(group)
    second = start(spout(first_offset=strategy))
    assert second.read(2) == [3, 4]
    commits(second, 3)


def test_a_task_that_opens_later_than_its_sibling_still_follows_the_strategy(kafka, spout, start):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, [b"old"] * 4)
    tasks = [start(spout(topic, first_offset=FirstOffset.LATEST), index=index, count=2) for index in (0, 1)]
    kafka.produce(topic, [b"new"] * 2)
    assert [task.read(1) for task in tasks] == [[2], [2]]


def test_a_partition_that_changes_hands_resumes_where_it_was(kafka, spout, start, commits):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, [b"x"] * 10)
    alone = start(spout(topic))
    alone.read(10)
    alone.ack_records([record for record in alone.records if record.offset < 2 + record.partition])
    commits(alone, 2, 3, topic=topic)
    first, second = (start(spout(topic), index=index, count=2) for index in (0, 1))
    assert (first.read(3), second.read(2)) == ([2, 3, 4], [3, 4])


def test_it_does_not_open_until_its_start_is_saved(spout, cannot_open, positions):
    positions.error = Unavailable("the store is down")
    cannot_open(spout(), "the store is down")


def test_it_resumes_at_the_log_start_and_reports_expired_records(kafka, topic, group, spout, start, caplog):
    kafka.produce(topic, [b"x"] * 100)
    kafka.commit(group, topic, 50)
    kafka.delete_records(topic, below=75)
    task = start(spout())
    assert task.read(25) == list(range(75, 100))
    assert task.gauges["expired"] == 25
    assert f"25 records of {topic}[0] expired" in caplog.text


def test_records_that_expire_in_mid_run_do_not_release_unacked_ones(kafka, topic, spout, start, commits):
    kafka.produce(topic, [b"x" * 100_000] * 20)
    barely_ahead = {"queued.min.messages": 1, "max.partition.fetch.bytes": 1000}
    task = start(spout(settings=barely_ahead), wanted=1)
    task.read(1)
    kafka.delete_records(topic, below=19)
    task.run_until(lambda: 19 in task.offsets)
    assert task.gauges["expired"] == 20 - len(task.offsets) > 0
    task.ack(*task.offsets[1:])
    commits(task, 0)
    task.ack(0)
    commits(task, 20)


@pytest.mark.parametrize(("guarantee", "offsets"), [("AT_LEAST_ONCE", [0, 1, 2]), ("AT_MOST_ONCE", [2])])
def test_a_position_beyond_the_log_keeps_the_guarantee(
    kafka, topic, group, spout, start, caplog, guarantee, offsets
):
    kafka.produce(topic, [b"x"] * 2)
    kafka.commit(group, topic, 50)
    task = start(spout(), guarantee=Guarantee[guarantee])
    task.run_until(lambda: "cut back below offset 50" in caplog.text)
    kafka.produce(topic, [b"x"])
    assert task.read(len(offsets)) == offsets


def test_with_no_group_named_a_fresh_job_does_not_follow_an_earlier_one(kafka, topic, start):
    kafka.produce(topic, [b"x"] * 3)
    for _ in range(2):
        task = start(KafkaSpout(kafka.servers, topic), SavedPositions())
        assert task.read(3) == [0, 1, 2]
        task.ack(0, 1)
        task.spout.close()


def test_an_offset_from_a_dead_leader_is_no_place_to_start(kafka, topic, spout, start, monkeypatch):
    """The answer is a stand-in for what the client gives until a cluster has chosen another leader."""
    kafka.produce(topic, [b"x"] * 2)
    unknown = Mock(result=lambda: Mock(offset=OFFSET_INVALID))
    with monkeypatch.context() as patch:
        patch.setattr(AdminClient, "list_offsets", lambda _, asked, **options: dict.fromkeys(asked, unknown))
        task = start(spout())
        task.await_outage("leader")
    assert task.read(2) == [0, 1]
