"""Which task reads what, as topics and partitions come and go."""

import re

from spouts.kafka import FirstOffset
from spouts.kafka.subscription import Partition, Subscription


def deal(topics, partitions, task_count):
    shares = [Subscription(topics, index, task_count) for index in range(task_count)]
    return [list(filter(share.owns, partitions)) for share in shares]


def partitions_of(topic, count):
    return [Partition(topic, number, "id") for number in range(count)]


def test_partitions_are_dealt_in_turn():
    hands = deal("t", partitions_of("t", 11), task_count=3)
    assert [[each.number for each in hand] for hand in hands] == [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8]]


def test_small_topics_are_spread_over_the_tasks():
    hands = deal(["a", "b"], partitions_of("a", 3) + partitions_of("b", 3), task_count=6)
    assert list(map(len, hands)) == [1] * 6


def test_under_a_pattern_each_partition_has_one_task_and_each_task_some():
    partitions = [each for n in range(20) for each in partitions_of(f"t{n}", 1)]
    hands = deal(re.compile("t.*"), partitions, task_count=3)
    assert sorted(each for hand in hands for each in hand) == sorted(partitions)
    assert all(hands)


def test_a_pattern_must_match_the_whole_name_and_never_takes_internal_topics():
    topics = ["logs", "logs.old", "__consumer_offsets"]
    assert Subscription(re.compile("logs"), 0, 1).matching(topics) == ["logs"]
    assert Subscription(re.compile(".*"), 0, 1).matching(topics) == ["logs", "logs.old"]


def test_new_partitions_are_read_from_their_beginning_and_move_no_other(kafka, spout, start):
    topic = kafka.create_topic(partitions=2)
    tasks = [start(spout(topic, first_offset=FirstOffset.LATEST), index=index, count=2) for index in (0, 1)]
    kafka.produce(topic, [b"before"] * 2)
    assert [task.read(1) for task in tasks] == [[0], [0]]
    kafka.grow_topic(topic, 4)
    kafka.produce(topic, [b"after"] * 4)
    for index, task in enumerate(tasks):
        task.read(3)
        found = sorted((record.partition, record.offset) for record in task.records)
        assert found == [(index, 0), (index, 1), (index + 2, 0)]


def test_a_partition_added_while_the_job_was_down_is_read_from_its_beginning(kafka, topic, spout, start):
    start(spout(first_offset=FirstOffset.LATEST))
    kafka.grow_topic(topic, 2)
    kafka.produce(topic, [b"x"] * 2, partition=1)
    assert start(spout(first_offset=FirstOffset.LATEST)).read(2) == [0, 1]


def test_a_topic_that_matches_the_pattern_is_found_later(kafka, group, spout, start):
    task = start(spout(re.compile(rf"{group}\.\d+"), first_offset=FirstOffset.LATEST))
    task.await_outage("No topic's whole name matches")
    for name in ("other", "1", "2"):
        kafka.produce(kafka.create_topic(f"{group}.{name}"), [name.encode()])
    task.read(2)
    assert sorted(task.values) == [b"1", b"2"]
    task.run_until(lambda: task.outage is None)


def test_a_missing_topic_is_an_outage_that_names_the_nearest_until_it_is_made(kafka, topic, spout, start):
    task = start(spout(topic + "s", first_offset=FirstOffset.LATEST))
    task.await_outage(f"'{topic}s' does not exist. Did you mean '{topic}'?")
    kafka.produce(kafka.create_topic(topic + "s"), [b"x"])
    assert task.read(1) == [0]
    task.run_until(lambda: task.outage is None)


def test_one_missing_topic_of_several_is_reported_and_the_rest_are_read(kafka, topic, spout, start):
    kafka.produce(topic, [b"x"])
    task = start(spout([topic, topic + "s"]))
    assert task.read(1) == [0]
    task.await_outage(f"'{topic}s' does not exist. Did you mean '{topic}'?")


def test_a_topic_made_anew_is_read_from_its_beginning_and_old_acks_are_ignored(
    kafka, topic, spout, start, commits
):
    kafka.produce(topic, [b"old"] * 3)
    task = start(spout())
    task.read(3)
    kafka.delete_topic(topic)
    task.await_outage("does not exist")
    kafka.produce(kafka.create_topic(topic), [b"new"] * 5)
    assert task.read(8) == [0, 1, 2, 0, 1, 2, 3, 4]
    task.ack_records(task.records[:4])
    commits(task, 1)


def test_a_topic_made_anew_while_the_job_was_down_does_not_inherit_its_position(kafka, topic, spout, start):
    kafka.produce(topic, [b"old"] * 3)
    first = start(spout())
    first.ack(*first.read(3))
    first.spout.close()
    kafka.delete_topic(topic)
    kafka.produce(kafka.create_topic(topic), [b"new"] * 5)
    assert start(spout()).read(5) == [0, 1, 2, 3, 4]
