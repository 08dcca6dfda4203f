"""What the spout attaches to, what it creates, and what it emits."""

from datetime import UTC, datetime
from decimal import Decimal

import pika
import pytest

from spouts import AmqpSpout
from tests.support.jobs import await_consumer, await_count, calling, chain, numbered, source
from tests.support.rabbitmq import new_name
from tests.support.waiting import wait_until

MESSAGES = {
    b"tv": ("room.tv", {"room": "tv", "floor": 1}),
    b"bed": ("room.bed", {"room": "bed", "floor": 1}),
    b"shed": ("garden.shed", {"room": "shed", "floor": 0}),
    b"last": ("room.tv", {"room": "tv", "floor": 1}),
}


@pytest.mark.parametrize(
    ("binding", "expected"),
    [
        ({"exchange_type": "direct", "routing_keys": ["room.tv", "garden.shed"]}, b"tv shed last"),
        ({"exchange_type": "direct", "routing_keys": ["room.*", "room.tv"]}, b"tv last"),
        ({"routing_keys": "room.*"}, b"tv bed last"),
        ({"exchange_type": "fanout"}, b"tv bed shed last"),
        ({"headers": {"room": "tv", "floor": 1}}, b"tv last"),
        ({"headers": {"room": "tv", "floor": 0, "x-match": "any"}}, b"tv shed last"),
    ],
)
def test_what_is_absent_is_created_durable_and_bound(rabbit, cluster, binding, expected):
    queue, exchange, seen = new_name(), new_name(), []
    spout = AmqpSpout(rabbit.url(), queue, exchange=exchange, **binding)
    await_consumer(cluster.submit(chain(spout, calling(lambda t: seen.append(t.value)))))
    for body, (key, headers) in MESSAGES.items():
        rabbit.publish(key, [body], exchange, headers=headers)
    wait_until(lambda: b"last" in seen)
    assert seen == expected.split()
    kind = binding.get("exchange_type", "headers" if "headers" in binding else "topic")
    with rabbit.channel() as channel:  # The broker refuses these unless they match what is there.
        channel.queue_declare(queue, durable=True)
        channel.exchange_declare(exchange, kind, durable=True)


def test_a_binding_that_nothing_matches_is_pointed_out(rabbit, cluster, monkeypatch, caplog):
    monkeypatch.setattr("spouts.silence.PATIENCE_SECONDS", 0)
    queue, exchange = new_name(), new_name()
    cluster.submit(chain(AmqpSpout(rabbit.url(), queue, exchange=exchange, routing_keys="rom.*")))
    wait_until(lambda: "check the exchange, and the routing keys" in caplog.text)
    assert f"reading the queue {queue!r}, bound to {exchange!r} by ['rom.*']" in caplog.text


def test_an_existing_exchange_is_taken_as_it_is(rabbit, queue, cluster):
    exchange, seen = new_name(), []
    with rabbit.channel() as channel:
        channel.exchange_declare(exchange, "direct", durable=False)
    spout = AmqpSpout(rabbit.url(), queue, exchange=exchange, exchange_type="direct", routing_keys="a")
    await_consumer(cluster.submit(chain(spout, calling(seen.append))))
    rabbit.publish("a", [b"x"], exchange)
    await_count(seen, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"durable": False},
        {"auto_delete": True},
        {"arguments": {"x-queue-type": "quorum"}},
        {"arguments": {"x-single-active-consumer": True, "x-message-ttl": 600_000}},
        {"arguments": {"x-single-active-consumer": True, "x-queue-type": "quorum"}},
    ],
    ids=["transient", "auto-delete", "quorum", "single-active", "single-active quorum"],
)
def test_an_existing_queue_is_read_in_order_with_only_the_right_to_read(rabbit, cluster, options):
    queue, seen = rabbit.create_queue(**options), []
    rabbit.publish(queue, numbered(3000))
    spout = AmqpSpout(rabbit.url("reader"), queue)
    job = cluster.submit(chain(spout, calling(lambda t: seen.append(t.value))))
    wait_until(lambda: source(job).counters.acked >= 3000, lambda: source(job))
    assert seen == numbered(3000)
    assert source(job).gauges["prefetch"] > 16


def test_the_default_exchange_may_be_named(rabbit, queue, cluster):
    rabbit.publish(queue, [b"one"])
    cluster.submit(chain(AmqpSpout(rabbit.url(), queue, exchange=""), calling((seen := []).append)))
    await_count(seen, 1)
    assert (seen[0].value, seen[0].exchange) == (b"one", "")


def test_metadata_are_fields_of_plain_types(rabbit, queue, cluster):
    moment, seen = datetime(2027, 1, 2, tzinfo=UTC), []
    headers = {"big": 1 << 40, "list": [1 << 41, True, None], "table": {"at": moment}, "raw": b"\xff"}
    headers["price"] = Decimal("1.50")
    properties = {"content_type": "a/b", "message_id": "m", "correlation_id": "c", "timestamp": 1798848000}
    rabbit.publish(queue, [b"\x00\xff"], headers=headers, **properties)
    rabbit.publish(queue, [b""])
    cluster.submit(chain(AmqpSpout(rabbit.url(), queue), calling(lambda t: seen.append(t._asdict()))))
    await_count(seen, 2)
    common = {"exchange": "", "routing_key": queue, "redelivered": False}
    assert seen[0] == common | properties | {"value": b"\x00\xff", "headers": headers}
    assert seen[1] == common | dict.fromkeys(properties) | {"value": b"", "headers": None}


def test_headers_too_deep_to_decode_do_not_cost_the_payload(rabbit, queue, cluster, monkeypatch):
    headers, seen = {}, []
    for _ in range(40):
        headers = {"deeper": headers}
    with monkeypatch.context() as patch:
        patch.setattr(pika.data, "_MAX_FIELD_NESTING_DEPTH", 100)
        rabbit.publish(queue, [b"deep"], headers=headers)
    cluster.submit(chain(AmqpSpout(rabbit.url(), queue), calling(seen.append)))
    rabbit.await_empty(queue)
    assert [(tup.value, tup.headers) for tup in seen] == [(b"deep", None)]


def test_a_dry_run_copies_the_head_of_the_queue_and_leaves_it_whole(rabbit, cluster):
    queue, held = rabbit.create_queue(auto_delete=True), []
    topology = chain(AmqpSpout(rabbit.url(), queue), calling(lambda t: held.append(t.value)))
    job = cluster.submit(topology, dry=True)
    assert "no message is waiting" in wait_until(lambda: source(job).outage)
    job.kill()
    rabbit.publish(queue, numbered(1200))
    assert cluster.run(topology, dry=True, timeout=60).drained
    assert held == numbered(1000)
    assert [body for *_, body in rabbit.take_all(queue)] == numbered(1200)


def test_a_dry_run_creates_nothing(rabbit, cluster):
    queue, exchange = new_name(), new_name()
    spout = AmqpSpout(rabbit.url(), queue, exchange=exchange, routing_keys="#")
    job = cluster.submit(chain(spout, calling(print)), dry=True)
    assert f"no queue '{queue}'" in wait_until(lambda: source(job).outage)
    with rabbit.channel() as channel, pytest.raises(pika.exceptions.ChannelClosedByBroker, match="NOT_FOUND"):
        channel.exchange_declare(exchange, passive=True)
