import uuid

import pytest

from spouts.kafka import KafkaSpout
from spouts.kafka.commits import Commits
from tests.support.jobs import cluster  # noqa: F401
from tests.support.kafka_task import SavedPositions, Task


@pytest.fixture(autouse=True)
def patient_commits(monkeypatch):
    """The spout waits two seconds for a commit that must be confirmed, and a busy machine may need more."""
    confirm = Commits.confirm
    monkeypatch.setattr(Commits, "confirm", lambda commits, positions, _: confirm(commits, positions, 60))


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
        task.open()
        opened.append(task)
        return task

    yield start
    for task in opened:
        task.spout.close()


@pytest.fixture
def cannot_open(positions):
    """Requires that opening the spout meets an outage that matches the pattern."""

    def cannot_open(spout, pattern):
        task = Task(spout, positions)
        task.open(until=pattern)
        assert task.outage

    return cannot_open


@pytest.fixture
def commits(kafka, topic, group):
    """Keeps a task ticking until the group's commits are the ones given."""

    def commits(task, *expected, topic=topic, read=True):
        return task.run_until(lambda: kafka.committed(group, topic) == list(expected), read)

    return commits
