"""What is emitted, and what is committed for it."""

import json
import time

import pytest
from confluent_kafka import Producer

from spouts.kafka import KafkaSpout
from tests.support.components import chain
from tests.support.waiting import wait_until
from topology import BadSetting, Guarantee, Unavailable
from topology.testing import Simulation


def test_a_record_has_its_payload_first_and_then_where_it_came_from(kafka, topic, spout, start):
    kafka.produce(topic, [b"\xff\x00", b"two"], keys=[b"k", None])
    task = start(spout())
    task.read(2)
    assert task.spout.outputs == ("value", "key", "topic", "partition", "offset")
    assert [record[:5] for record in task.records] == [
        (b"\xff\x00", b"k", topic, 0, 0),
        (b"two", None, topic, 0, 1),
    ]
    assert task.spout.position(task.records[1].id) == f"{topic}[0] offset 1"


def test_a_batch_that_was_damaged_on_disk_stops_the_spout(kafka, topic, spout, start):
    kafka.produce(topic, [b"humidity 61"])
    with next(kafka.home.glob(f"data/{topic}-0/*.log")).open("r+b") as segment:
        segment.seek(segment.read().index(b"61"))
        segment.write(b"9")
    with pytest.raises(BadSetting, match=r"cannot read .*CRC32C"):
        start(spout()).read(1)


def test_a_long_read_keeps_each_record_with_its_place(kafka, spout, start):
    topic = kafka.create_topic(partitions=3)
    values = [None if n % 700 == 5 else b"%d" % n for n in range(4000)]
    kafka.produce(topic, values, keys=[b"%d" % n for n in range(4000)])
    task = start(spout(topic), wanted=4096)
    task.read(4000 - values.count(None))
    assert {record[:5] for record in task.records} == {
        (value, value, topic, n % 3, n // 3) for n, value in enumerate(values) if value
    }


def test_the_timestamp_and_headers_are_fields_on_request(kafka, topic):
    producer = Producer(kafka.client_settings())
    producer.produce(topic, b"one", timestamp=(now := int(time.time() * 1000)), headers=[("trace", b"7")])
    producer.produce(topic, b"two", timestamp=now + 1)
    assert producer.flush(30) == 0
    spout = KafkaSpout(kafka.servers, topic, extra_fields=["timestamp", "headers"])
    with Simulation(chain(spout)) as sim:
        wait_until(lambda: sim.advance(0.1) or len(sim.emitted("spout")) == 2)
        assert [row[5:] for row in sim.emitted("spout")] == [(now, [("trace", b"7")]), (now + 1, [])]


def test_a_read_takes_no_more_than_the_topology_has_room_for(kafka, topic, spout, start):
    kafka.produce(topic, [b"x"] * 20)
    task = start(spout(), wanted=5)
    assert task.read(1) == [0, 1, 2, 3, 4][: len(task.records)]
    assert task.read(20) == list(range(20))


def test_the_commit_never_passes_an_unacked_record(kafka, topic, spout, start, commits):
    kafka.produce(topic, [b"x"] * 10)
    task = start(spout())
    task.read(10)
    commits(task, 0)
    task.ack(1, 0, 3, 4, 5, 6, 7, 8, 9)
    commits(task, 2)
    task.ack(0, 0, 2)
    commits(task, 10)
    assert task.offsets == list(range(10))


def test_one_partition_does_not_hold_back_another(kafka, spout, start, commits):
    topic = kafka.create_topic(partitions=3)
    kafka.produce(topic, [b"x"] * 30)
    task = start(spout(topic))
    task.read(30)
    task.ack_records([record for record in task.records if (record.partition, record.offset) != (1, 4)])
    commits(task, 10, 4, 10, topic=topic)


def test_topics_keep_their_offsets_apart(kafka, topic, spout, start, commits):
    other = kafka.create_topic()
    kafka.produce(topic, [b"first"] * 3)
    kafka.produce(other, [b"other"] * 5)
    task = start(spout([topic, other]))
    task.read(8)
    assert {(record.topic, record.value) for record in task.records} == {(topic, b"first"), (other, b"other")}
    task.ack_records([record for record in task.records if record.topic == other])
    commits(task, 5, topic=other)
    commits(task, 0)


def test_tombstones_are_skipped_and_counted_but_empty_values_are_records(kafka, topic, spout, start, commits):
    kafka.produce(topic, [None, b"a", b"", None, b"b", None])
    task = start(spout())
    assert task.read(3) == [1, 2, 4]
    assert task.values == [b"a", b"", b"b"]
    task.ack(1, 2, 4)
    commits(task, 6)
    assert task.gauges["tombstones"] == 3


def test_a_topic_of_only_tombstones_is_committed_with_no_ack(kafka, topic, spout, start, commits):
    kafka.produce(topic, [None] * 10)
    task = start(spout())
    commits(task, 10)
    assert task.records == []


def test_tombstones_can_be_emitted(kafka, topic, spout, start):
    kafka.produce(topic, [None, b""], keys=[b"gone", b"empty"])
    task = start(spout(tombstones=True))
    task.read(2)
    assert [record[:2] for record in task.records] == [(None, b"gone"), (b"", b"empty")]


def test_commits_reach_the_end_past_gaps_aborts_tombstones_and_markers(kafka, group, spout, start, commits):
    compacted = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.create_topic(config=compacted)
    kafka.produce(topic, [b"kept", b"old", b"old", b"new"], keys=[b"a", b"b", b"b", b"b"])
    producer = Producer(kafka.client_settings({"transactional.id": group}))
    producer.init_transactions(30)
    for end, records in [
        (producer.abort_transaction, {b"c": b"aborted"}),
        (producer.commit_transaction, {b"d": None, b"e": b"last"}),
    ]:
        producer.begin_transaction()
        for key, value in records.items():
            producer.produce(topic, value, key)
        producer.flush(30)
        end(30)
    wait_until(lambda: b"old" not in [record.value() for record in kafka.records(topic)], "compaction")

    task = start(spout(topic))
    assert task.read(3) == [0, 3, 7]
    task.ack(0, 7)
    commits(task, 3, topic=topic)
    task.ack(3)
    commits(task, 9, topic=topic)
    task.run_until(lambda: task.gauges["lag"] == 0)
    assert task.values == [b"kept", b"new", b"last"]


def test_a_paused_spout_commits_late_acks_shows_its_lag_and_repeats_nothing(
    kafka, topic, spout, start, commits
):
    kafka.produce(topic, [b"x"] * 20)
    task = start(spout(), wanted=7)
    task.read(7)
    task.ack(*range(6))
    task.spout.deactivate()
    commits(task, 6, read=False)
    task.ack(6)
    kafka.produce(topic, [b"x"] * 5)
    task.run_until(lambda: task.gauges["lag"] == 18, read=False)
    task.spout.activate()
    assert task.read(25) == list(range(25))
    task.ack(*range(7, 25))
    commits(task, 25)


def test_a_long_pause_serves_every_client_and_loses_nothing(kafka, topic, spout, start, monkeypatch):
    monkeypatch.setattr("spouts.kafka.spout.UNREAD_SECONDS", 5)
    served = set()
    settings = {"statistics.interval.ms": 50, "stats_cb": lambda text: served.add(json.loads(text)["name"])}
    kafka.produce(topic, [b"x"] * 20)
    task = start(spout(settings=settings), wanted=7)
    task.read(7)
    for _ in range(2):
        served.clear()
        task.run_until(lambda: len(served) == 3, read=False)  # One surveys, one commits and one fetches.
    assert task.read(20) == list(range(20))


def test_at_most_once_a_commit_is_with_kafka_when_it_returns(kafka, topic, group, spout, start):
    kafka.produce(topic, [b"x"] * 5)
    task = start(spout(), guarantee=Guarantee.AT_MOST_ONCE)
    for offset in task.read(5):
        task.ack(offset)
        assert kafka.committed(group, topic) == [offset + 1]


def test_nothing_is_committed_to_kafka_unless_the_positions_were_saved(
    kafka, topic, group, spout, start, positions, commits
):
    kafka.produce(topic, [b"x"] * 5)
    task = start(spout())
    task.read(5)
    commits(task, 0)
    positions.error = Unavailable("the store is down")
    task.ack(*range(5))
    task.run_until(lambda: task.outage == "the store is down")
    assert kafka.committed(group, topic) == [0]
    positions.error = None
    commits(task, 5)


def test_a_dry_run_commits_and_saves_nothing(kafka, topic, group, spout, start, positions):
    kafka.produce(topic, [b"x"] * 5)
    kafka.commit(group, topic, 2)
    task = start(spout(), dry_run=True)
    task.read(3)
    task.run_until(lambda: task.gauges["lag"] == 0)
    task.spout.close()
    assert task.offsets == [2, 3, 4]
    assert kafka.committed(group, topic) == [2]
    assert positions.values == {}


def test_the_group_is_named_after_the_topology_and_component_by_default(kafka, topic, start):
    kafka.produce(topic, [b"x"])
    task = start(KafkaSpout(kafka.servers, topic))
    task.ack(*task.read(1))
    task.spout.close()
    assert kafka.committed("job.source", topic) == [1]


def test_a_callback_that_raises_is_logged_and_loses_no_record(kafka, topic, spout, start, caplog):
    kafka.produce(topic, [b"x"] * 1000)
    task = start(spout(settings={"stats_cb": lambda _: 1 / 0, "statistics.interval.ms": 10}), wanted=100)
    assert task.read(1000) == list(range(1000))
    task.run_until(lambda: "ZeroDivisionError" in caplog.text)
