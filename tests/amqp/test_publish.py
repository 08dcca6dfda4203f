"""What `AmqpPublish` does beyond the sinks' contract."""

import json
from collections import Counter

import pytest

from bolts import AmqpPublish
from tests.sinks.contract import live, rows, store
from tests.sinks.relay import Relay
from tests.support.rabbitmq import MAX_MESSAGE_BYTES, new_name
from tests.support.waiting import wait_until
from topology import Guarantee, TopologyFailed


def ids_in(rabbit, queue):
    return [json.loads(body)["id"] for *_, body in rabbit.take_all(queue)]


def test_messages_are_persistent_in_a_queue_that_is_created_durable(rabbit):
    store(AmqpPublish(rabbit.url(), queue := new_name()), rows(0, 1))
    ((_, properties, body),) = rabbit.take_all(queue)
    assert (properties.delivery_mode, properties.content_type) == (2, "application/json")
    assert (body, rabbit.describe(queue, "durable")) == (b'{"id":0,"text":"text 0"}', "true")


def test_a_message_that_no_queue_takes_is_a_dead_letter(rabbit, queue):
    with rabbit.channel() as channel:
        channel.queue_bind(queue, "amq.topic", f"{queue}.tv")
    given = list(enumerate(["tv", "shed", "tv", "shed", "k" * 300, "tv"]))
    sink = AmqpPublish(rabbit.url(), exchange="amq.topic", routing_key=queue + ".{text}", payload="text")
    letters, forwarded = store(sink, given)
    reasons = {letter.values["id"]: letter.reason for letter in letters}
    assert [id for id, _ in forwarded] == [0, 2, 5] and sorted(reasons) == [1, 3, 4]
    assert f"no queue takes the routing key '{queue}.shed'" in reasons[1] and "255 bytes" in reasons[4]
    assert [body for *_, body in rabbit.take_all(queue)] == [b"tv"] * 3


def test_the_default_exchange_takes_a_queue_from_a_field(rabbit, queue):
    sink = AmqpPublish(rabbit.url(), exchange="", routing_key="{text}")
    (letter,), _ = store(sink, [(0, queue), (1, new_name())])
    assert letter.values["id"] == 1 and ids_in(rabbit, queue) == [0]


@pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
def test_a_deleted_queue_is_created_again_and_gets_every_later_message(rabbit, queue, guarantee):
    with live(AmqpPublish(rabbit.url(), queue), guarantee=guarantee) as running:
        with rabbit.channel() as channel:
            channel.queue_delete(queue)
        running.feed(rows(1, 50))
        running.await_done(50)
    assert running.forwarded == rows(0, 50) and ids_in(rabbit, queue) == list(range(1, 50))


def test_a_message_over_the_brokers_limit_is_a_dead_letter(rabbit, queue):
    given = [*rows(0, 3), (3, "x" * MAX_MESSAGE_BYTES), *rows(4, 6)]
    (letter,), _ = store(AmqpPublish(rabbit.url(), queue), given)
    assert letter.values["id"] == 3 and f"{MAX_MESSAGE_BYTES:,}" in letter.reason
    assert set(ids_in(rabbit, queue)) == {0, 1, 2, 4, 5}


def test_a_batch_does_not_wait_for_each_confirmation(rabbit, queue):
    with Relay(rabbit.port) as relay:
        sink = AmqpPublish(rabbit.url(port=relay.port), queue)
        sink.batch_size, sink.batch_seconds = 10, 3600
        with live(sink, first=10) as running, relay.withholding(lose=False):
            running.feed(rows(10, 20))
            wait_until(lambda: rabbit.describe(queue, "messages") == "20", "ten unconfirmed messages")


@pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
def test_a_resource_alarm_loses_and_repeats_nothing(rabbit, queue, guarantee):
    with live(AmqpPublish(rabbit.url(), queue), guarantee=guarantee) as running:
        with rabbit.memory_alarm():
            running.feed(rows(1, 200))
            wait_until(lambda: "blocked" in rabbit.connection_states())
            if guarantee is Guarantee.AT_LEAST_ONCE:
                assert "low on memory" in wait_until(lambda: running.status("sink").outage)
        running.await_done(200)
    assert running.forwarded == rows(0, 200) and ids_in(rabbit, queue) == list(range(200))


def test_a_full_queue_is_waited_for(rabbit):
    queue = rabbit.create_queue(arguments={"x-max-length": 10, "x-overflow": "reject-publish"})
    taken = []
    with live(AmqpPublish(rabbit.url(), queue), max_attempts=1) as running:
        running.feed(rows(1, 18))
        assert "full" in wait_until(lambda: running.status("sink").outage)
        wait_until(lambda: taken.extend(ids_in(rabbit, queue)) or len(taken) >= 18)
        running.await_done(18)
    assert sorted(taken) == list(range(18)) and running.forwarded == rows(0, 18)


def test_while_one_queue_is_full_only_one_message_repeats_in_the_others(rabbit, queue):
    full = rabbit.create_queue(arguments={"x-max-length": 10, "x-overflow": "reject-publish"})
    with rabbit.channel() as channel:
        for each in (queue, full):
            channel.queue_bind(each, "amq.direct", queue)
    copies, taken = Counter(), set()
    with live(AmqpPublish(rabbit.url(), exchange="amq.direct", routing_key=queue)) as running:
        running.feed(rows(1, 18))
        wait_until(lambda: copies.update(ids_in(rabbit, queue)) or max(copies.values(), default=0) > 2)
        assert sum(count > 1 for count in copies.values()) == 1
        wait_until(lambda: taken.update(ids_in(rabbit, full)) or taken == set(range(18)))
        running.await_done(18)


def test_a_user_who_may_not_write_stops_the_job(rabbit, queue):
    with pytest.raises(TopologyFailed, match="refused for user 'reader'"):
        store(AmqpPublish(rabbit.url("reader"), queue), rows(0, 1))
