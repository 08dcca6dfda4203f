import uuid

import pytest

from spouts.kafka import KafkaSpout
from tests.support.kafka_task import SavedPositions, Task


@pytest.fixture
def group():
    return f"group-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def topic(kafka):
    return kafka.create_topic()


@pytest.fixture
def positions():
    return SavedPositions()


@pytest.fixture
def spout(kafka, topic, group):
    """Makes a spout on this test's topic and group."""
    return lambda topic=topic, **options: KafkaSpout(kafka.servers, topic, group, **options)


@pytest.fixture
def start(positions):
    """Opens a task of this test's job. One that is left alone has crashed, as far as the next can tell."""
    opened = []

    def start(spout, positions=positions, **options):
        task = Task(spout, positions, **options)
        task.spout.open(task.context)
        opened.append(task)
        return task

    yield start
    for task in opened:
        task.spout.close()


@pytest.fixture
def commits(kafka, topic, group):
    """Keeps a task ticking until the group's commits are the ones given."""

    def commits(task, *expected, topic=topic, read=True):
        return task.run_until(lambda: kafka.committed(group, topic) == list(expected), read)

    return commits
