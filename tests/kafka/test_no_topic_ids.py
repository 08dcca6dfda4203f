"""A real broker, whose topic ids are replaced by the zero that Kafka before 2.8 gives."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from confluent_kafka import Uuid
from confluent_kafka.admin import TopicDescription

from spouts.kafka.assignment import Assignment
from spouts.kafka.fetcher import Halt
from spouts.kafka.starts import Extent, FirstOffset, Oldest
from spouts.kafka.subscription import Partition
from spouts.kafka.survey import Survey
from tests.support.kafka_task import Task
from topology import Guarantee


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


def test_a_topic_made_again_during_a_survey_is_not_also_taken_for_cut_back(positions):
    """The surveys and the fetcher are stand-ins, since a broker cannot be made to time this."""
    context = Task(SimpleNamespace(), positions, guarantee=Guarantee.AT_MOST_ONCE).context
    fetcher = Mock(partitions=set(), halted={})
    assignment = Assignment(context, FirstOffset.LATEST, fetcher)
    own = [partition := Partition("readings", 0, "no id")]
    old = Survey(own, own, {partition: Extent(0, 3)}, {partition: Oldest(0, 100)}, {}, frozenset(), [])
    new = replace(old, extents={partition: Extent(0, 2)}, oldest={partition: Oldest(0, 200)})

    assignment.follow(old)
    fetcher.halted[partition] = Halt(is_out_of_range=True)
    assignment.follow(new)
    assignment.follow(replace(new, halted=assignment.halted))
    assert [(log.generation, at.offset) for log, at in assignment.positions.items()] == [(1, 0)]


@pytest.mark.parametrize(
    ("now", "is_another"),
    [((5, 100), False), ((9, 200), False), ((2, 50), False), ((5, 99), True), ((0, 200), True)],
)
def test_which_oldest_record_shows_another_log(now, is_another):
    assert Oldest(*now).is_in_another_log_than(Oldest(5, 100)) == is_another
