"""Broken connections, cancelled consumers and timeouts."""

from collections import Counter
from contextlib import closing

import pika
import pytest

from spouts import AmqpSpout
from tests.sinks.relay import Relay
from tests.support.jobs import await_consumer, await_count, calling, chain, holding, numbered, source
from tests.support.waiting import wait_until
from topology import Guarantee
from topology.api.errors import Unavailable
from topology.connect.amqp import link


@pytest.fixture
def relay(rabbit):
    with Relay(rabbit.port) as relay:
        yield relay


def test_a_tag_of_an_earlier_connection_acks_nothing(rabbit, queue, cluster):
    held = []
    rabbit.publish(queue, numbered(5))
    job = cluster.submit(chain(AmqpSpout(rabbit.url(), queue), holding(held)))
    await_count(held, 5)
    rabbit.drop_connections()
    await_count(held, 10)
    for _, ack in held[:6]:
        ack()
    wait_until(lambda: source(job).counters.acked == 6)
    job.kill(wait=0)
    assert [body for *_, body in rabbit.take_all(queue)] == numbered(4, start=1)


def test_a_broker_that_is_down_is_an_outage_at_the_start_and_later(rabbit, queue, relay, cluster):
    seen = []
    with relay.outage():
        job = cluster.submit(chain(AmqpSpout(rabbit.url(port=relay.port), queue), calling(seen.append)))
        assert "Connection refused" in wait_until(lambda: source(job).outage)
    await_consumer(job)
    with relay.outage():
        assert f"127.0.0.1:{relay.port}" in wait_until(lambda: source(job).outage)
        rabbit.publish(queue, numbered(5))
    await_count(seen, 5)
    wait_until(lambda: job.status().healthy)


def test_a_broker_that_does_not_answer_is_an_outage(rabbit, queue, relay, cluster, monkeypatch):
    with monkeypatch.context() as patch, relay.withholding(lose=True):
        patch.setattr(link, "_PATIENCE", 0.2)
        job = cluster.submit(chain(AmqpSpout(rabbit.url(port=relay.port), queue), calling(print)))
        assert "has not answered" in wait_until(lambda: source(job).outage)
    await_consumer(job)


def test_a_broker_is_waited_for_while_a_long_message_still_leaves(rabbit, monkeypatch):
    """A stand-in for a slow network tells how many bytes are left."""
    unsent = list(range(10))
    with closing(link.Link(pika.URLParameters(rabbit.url()))) as slow, monkeypatch.context() as patch:
        patch.setattr(link, "_PATIENCE", 0.01)
        patch.setattr(
            slow._connection._transport, "get_write_buffer_size", lambda: unsent.pop() if unsent else 0
        )
        with pytest.raises(Unavailable, match="has not answered"):
            slow.wait_until(lambda: False)
        assert not unsent


def test_a_deleted_queue_is_made_and_bound_again(rabbit, queue, cluster, caplog):
    seen = []
    spout = AmqpSpout(rabbit.url(), queue, exchange="amq.topic", routing_keys=queue)
    await_consumer(job := cluster.submit(chain(spout, calling(seen.append))))
    with rabbit.channel() as channel:
        channel.queue_delete(queue)
    wait_until(lambda: "cancelled the consumer" in caplog.text and "outage is over" in caplog.text)
    rabbit.publish(queue, [b"x"], "amq.topic")
    await_count(seen, 1)
    assert job.status().healthy


def test_messages_come_again_after_the_brokers_consumer_timeout(rabbit, queue, cluster, caplog):
    held = []
    with rabbit.consumer_timeout(100):
        cluster.submit(chain(AmqpSpout(rabbit.url(), queue), holding(held)))
        rabbit.publish(queue, numbered(3))
        wait_until(lambda: Counter(value for value, _ in list(held)) >= Counter(numbered(3) * 2))

    def is_emptied():
        while held:
            held.pop()[1]()
        return rabbit.describe(queue, "messages") == "0"

    wait_until(is_emptied)
    assert "timed out" in caplog.text


def test_at_most_once_emits_nothing_whose_ack_is_in_doubt(rabbit, queue, relay, cluster):
    held = []
    rabbit.publish(queue, numbered(5))
    spout = AmqpSpout(rabbit.url(port=relay.port), queue)
    job = cluster.submit(chain(spout, holding(held), guarantee=Guarantee.AT_MOST_ONCE, max_pending=1))
    await_count(held, 1)
    wait_until(lambda: rabbit.unacked(queue) == 4)
    with relay.withholding(lose=True):
        held[0][1]()
        wait_until(lambda: rabbit.unacked(queue) == 3, "the ack of the second to reach the broker")
        assert source(job).counters.emitted == 1
    for count in (2, 3, 4):
        await_count(held, count)
        held[-1][1]()
    assert [value for value, _ in held] == [b"0", b"2", b"3", b"4"]
