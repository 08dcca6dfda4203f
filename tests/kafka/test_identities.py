"""What state knows a record by, and which partitions hold event time back."""

import copy
import os

import numpy as np
import pytest
from confluent_kafka import Producer

from spouts.cursors import Cursors
from spouts.kafka import KafkaSpout
from tests.support.kafka import KafkaBroker
from tests.support.kafka_task import SavedPositions
from tests.support.waiting import wait_until


def places(*tasks):
    return {record.value: (record.lane, record.number) for task in tasks for record in task.records}


def test_a_record_keeps_its_place_whichever_task_reads_it(kafka, spout, start):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, [b"%d" % number for number in range(10)])
    alone, *pair = start(spout(topic)), *(start(spout(topic), index=index, count=2) for index in (0, 1))
    alone.read(10)
    for task in pair:
        task.read(5)
    assert places(alone) == places(*pair)
    assert len(set(places(alone).values())) == 10
    assert {record.lane for record in alone.records} == alone.spout.backlogs().keys()


def test_a_topic_made_anew_has_other_lanes(kafka, topic, spout, start):
    kafka.produce(topic, [b"old"])
    first = start(spout())
    first.read(1)
    kafka.delete_topic(topic)
    kafka.produce(kafka.create_topic(topic), [b"new"])
    second = start(spout())
    second.read(1)
    assert first.records[0].lane != second.records[0].lane


def test_a_topic_made_anew_between_two_surveys_is_not_read_as_the_old_one(kafka, topic, spout, start):
    kafka.produce(topic, [b"old"])
    task = start(spout())
    task.read(1)
    kafka.delete_topic(topic)
    kafka.produce(kafka.create_topic(topic), new := [b"a", b"b", b"c"])
    wait_until(lambda: task.spout.next_tuple() or task.spout._assignment.halted or len(task.records) > 1)
    task.run_until(lambda: b"a" in task.values and task.values[-1] == b"c")
    assert task.values == [b"old", *new]


@pytest.mark.parametrize("epoch", [-1, 0, 5])
def test_a_log_that_ends_too_soon_under_no_later_leader_is_read_anew(
    kafka, topic, spout, start, positions, epoch
):
    kafka.produce(topic, [b"x"] * 2)
    lanes = []
    for _ in range(2):
        task = start(spout())
        task.read(2)
        lanes.append(task.records[0].lane)
        task.spout.close()
        positions.values[lanes[-1]] = [50, epoch]  # As if records up to there had been read, and then lost.
        task = start(spout())
        task.read(2)
        lanes.append(task.records[0].lane)
        task.spout.close()
    assert lanes[1] == lanes[2] and len(set(lanes)) == 3


def test_numbers_rise_across_leaders_and_tell_their_records_apart():
    def numbers(epochs):
        cursors = Cursors()
        cursors.begin("p", 0, "lane").epochs += epochs
        return cursors.places(np.arange(6)).numbers.tolist()

    before, after = numbers([(0, 1), (2, 3)]), numbers([(0, 1), (2, 3), (4, 4)])
    assert before[:4] == after[:4]
    assert sorted(set(before + after)) == before + after[4:]


def test_a_position_has_the_epoch_of_its_record_or_the_last(kafka, topic, spout, start, positions):
    kafka.produce(topic, [b"x"] * 2)
    task = start(spout())
    task.ack(*task.read(2))
    task.spout.close()
    start(spout()).spout.close()
    assert positions.values[task.records[0].lane] == [2, 0]
    cursor = Cursors().begin("p", 0, "lane")
    cursor.epochs = [(0, 1), (2, 3)]
    assert list(map(cursor.epoch_at, range(6))) == [1, 1, 3, 3, 3, 3]


@pytest.mark.soak
def test_offsets_that_a_broker_lost_and_gave_out_again_are_read_and_count_as_new(start):
    def read(positions, count, acked=0):
        task = start(spout, positions)
        task.ack(*task.read(count)[:acked])
        task.spout.close()
        return places(task)

    with KafkaBroker() as kafka:
        topic = kafka.create_topic()
        spout, before_cut, past_cut = KafkaSpout(kafka.servers, topic), SavedPositions(), SavedPositions()
        kafka.produce(topic, [b"kept"])
        (segment,) = (kafka.home / "data" / f"{topic}-0").glob("*.log")
        size = segment.stat().st_size
        kafka.produce(topic, [b"lost"])
        old = read(before_cut, 2)
        assert read(past_cut, 2, acked=2) == old
        running = start(KafkaSpout(kafka.servers, topic, "running"), SavedPositions())
        running.read(2)
        kafka.stop()
        os.truncate(segment, size)
        kafka.start()
        kafka.produce(topic, [b"new", b"newer"])
        running.run_until(lambda: running.spout._assignment.halted)
        running.ack(0)  # It waits for the record that survived, and not for the lost one.
        assert running.read(4) == [0, 1, 1, 2]
        running.spout.close()
        unnoticed, noticed = read(before_cut, 3), read(past_cut, 2)
        assert read(before_cut, 3, acked=2) == unnoticed
        assert read(before_cut, 1) == {b"newer": unnoticed[b"newer"]}
    assert old[b"kept"] == unnoticed[b"kept"] < old[b"lost"] < unnoticed[b"new"]
    assert list(noticed) == [b"new", b"newer"] and noticed.items() <= unnoticed.items()


@pytest.mark.soak
def test_a_later_leader_s_marker_before_the_position_changes_no_place(start, positions):
    """The position has the epoch of the last record, so the leader takes it for a cut."""
    with KafkaBroker() as kafka:
        topic = kafka.create_topic()
        kafka.produce(topic, [b"old"])
        kafka.stop()
        kafka.start()
        producer = Producer(kafka.client_settings({"transactional.id": topic}))
        producer.init_transactions(60)
        producer.begin_transaction()
        producer.produce(topic, b"aborted")
        producer.flush(60)
        producer.abort_transaction(60)
        first = start(KafkaSpout(kafka.servers, topic))
        first.ack(*first.read(1))
        first.run_until(lambda: positions.values[first.records[0].lane] == [3, 0])
        crashed = copy.deepcopy(positions)
        kafka.produce(topic, [b"new"])
        first.read(2)
        second = start(KafkaSpout(kafka.servers, topic), crashed)
        second.read(1)
        for task in (first, second):
            task.spout.close()
    assert places(second).items() <= places(first).items()


def test_a_partition_has_a_backlog_until_its_last_record_is_emitted(kafka, spout, start):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, [b"x"] * 3, partition=0)
    task = start(spout(topic), wanted=1)

    def backlogs():
        return [has_more for _, has_more in sorted(task.spout.backlogs().items())]

    assert backlogs() == [True, False]
    task.read(2)
    assert backlogs() == [True, False]
    task.read(3)
    assert backlogs() == [False, False]
    kafka.produce(topic, [b"x"], partition=1)
    task.run_until(lambda: backlogs() == [False, True], read=False)
