"""A real broker, whose topic ids are replaced by the zero that Kafka before 2.8 gives."""

import pytest
from confluent_kafka import Uuid
from confluent_kafka.admin import TopicDescription

from spouts.kafka.starts import Oldest


@pytest.fixture(autouse=True)
def no_topic_ids(monkeypatch):
    zero = property(lambda _: Uuid(0, 0), lambda *_: None)
    monkeypatch.setattr(TopicDescription, "topic_id", zero, raising=False)


@pytest.fixture
def stopped(kafka, topic, spout, start):
    """A task that has finished three records."""
    kafka.produce(topic, [b"old"] * 3)
    task = start(spout())
    task.ack(*task.read(3))
    task.spout.close()
    return task


def test_a_topic_made_again_that_has_grown_past_the_position_is_new(kafka, topic, spout, start, stopped):
    kafka.delete_topic(topic)
    kafka.produce(kafka.create_topic(topic), [b"new"] * 5)
    task = start(spout())
    task.run_until(lambda: 4 in task.offsets)
    assert task.offsets == [0, 1, 2, 3, 4]
    assert task.records[0].lane != stopped.records[0].lane


def test_a_topic_that_lost_its_oldest_records_is_the_same(kafka, topic, spout, start, stopped):
    kafka.delete_records(topic, below=2)
    kafka.produce(topic, [b"more"])
    task = start(spout())
    assert task.read(1) == [3]
    assert task.records[0].lane == stopped.records[0].lane


@pytest.mark.parametrize(
    ("now", "is_another"),
    [((5, 100), False), ((9, 200), False), ((2, 50), False), ((5, 99), True), ((0, 200), True)],
)
def test_which_oldest_record_shows_another_log(now, is_another):
    assert Oldest(*now).is_in_another_log_than(Oldest(5, 100)) == is_another
