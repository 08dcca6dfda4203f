"""What state knows a delivery by."""

from types import SimpleNamespace

import numpy as np
import pytest

from spouts import AmqpSpout
from spouts.amqp import register
from spouts.amqp.deliveries import FIELDS, Taken
from spouts.amqp.names import Names
from tests.spouts.contract import count_until, counting, forgetful
from tests.support.jobs import numbered, source
from tests.support.kafka_task import SavedPositions
from tests.support.waiting import wait_until
from topology import Unavailable

MESSAGE = dict.fromkeys(FIELDS) | {"value": b"body", "routing_key": "key", "message_id": "id"}
AGAIN = MESSAGE | {"redelivered": True}


class Task:
    """One life of a spout's task, with no broker."""

    def __init__(self, positions, index=0):
        context = SimpleNamespace(positions=positions, task_index=index, dry_run=False)
        self.names, self.link, self._count = Names(register.Register(context)), 1, 0

    def emit(self, *messages):
        ids = np.arange(self._count, self._count + len(messages))
        self._count += len(messages)
        self.names.emitted(
            self.link, ids, Taken([[it[field] for it in messages] for field in FIELDS], ids, 0)
        )
        return ids.tolist()

    def name(self, *messages):
        return list(map(self.names.of, self.emit(*messages)))


@pytest.fixture
def positions():
    return SavedPositions()


def test_a_message_with_no_id_has_no_name(positions):
    assert Task(positions).name(MESSAGE | {"message_id": None}, MESSAGE | {"message_id": ""}) == [None, None]
    assert positions.values == {}


def test_a_redelivery_has_its_name_again_on_another_link_in_any_task(positions):
    task = Task(positions)
    name = task.name(MESSAGE)
    task.link += 1
    assert task.name(AGAIN) == Task(positions).name(AGAIN) == Task(positions, 1).name(AGAIN) == name != [None]


@pytest.mark.parametrize("field", ["message_id", "value", "routing_key", "exchange"])
def test_a_redelivery_that_differs_is_another_message(positions, field):
    other = AGAIN | {field: b"other" if field == "value" else "other"}
    assert Task(positions).name(MESSAGE) != Task(positions).name(other)


def test_first_deliveries_that_look_alike_never_share_a_name(positions):
    names = [name for index in (0, 1, 0) for name in Task(positions, index).name(MESSAGE, MESSAGE)]
    assert len({*names, *Task(positions).name(AGAIN)}) == 7


@pytest.mark.parametrize("earlier", [[], [MESSAGE]])
def test_one_link_never_has_a_name_twice(positions, earlier):
    Task(positions).name(*earlier, MESSAGE | {"value": b"other"})
    task = Task(positions)
    assert len({*task.name(AGAIN, AGAIN), *task.name(AGAIN), *task.name(AGAIN)}) == 4


def test_no_name_is_given_before_it_is_saved(positions):
    task = Task(positions)
    (id,) = task.emit(MESSAGE)
    positions.error = Unavailable("the store is down")
    with pytest.raises(Unavailable):
        task.names.of(id)
    positions.error = None
    assert [task.names.of(id)] == Task(positions).name(AGAIN)


def test_the_oldest_names_are_forgotten_and_never_used_again(positions, monkeypatch):
    monkeypatch.setattr(register, "_PAGE_ENTRIES", 4)
    monkeypatch.setattr(register, "_PAGES", 3)
    names = [name for _ in range(10) for name in Task(positions).name(*[MESSAGE] * 3)]
    assert (len(set(names)), len(positions.values)) == (30, 3)


def test_messages_with_one_id_and_body_all_count(rabbit, queue):
    rabbit.publish(queue, [b"same"] * 50, message_id="same")
    counts = count_until(50, AmqpSpout(rabbit.url(), queue), 2)
    assert counts == {(b"same", count) for count in range(1, 51)}


def test_a_broken_connection_doubles_no_count(rabbit, queue, cluster):
    rabbit.publish(queue, values := numbered(10), message_id="id")
    job = cluster.submit(counting(forgetful(AmqpSpout(rabbit.url(), queue)), counts := set()))
    wait_until(lambda: source(job).counters.acked == 10)
    rabbit.drop_connections()
    wait_until(lambda: source(job).counters.acked == 20)
    job.kill()
    assert counts == {(value, 1) for value in values}
