"""Acks, prefetch and memory."""

import sqlite3
import threading
from contextlib import closing

import pytest

from bolts import ParseJson, SqlInsert
from spouts import AmqpSpout
from spouts.amqp import deliveries, window
from tests.support.jobs import await_count, calling, chain, holding, numbered, patient_batches, source
from tests.support.waiting import wait_until


def test_only_finished_messages_are_acked(rabbit, queue, cluster):
    held, unfinished = [], {b"0", b"4", b"5", b"9"}
    rabbit.publish(queue, numbered(10))
    job = cluster.submit(chain(AmqpSpout(rabbit.url(), queue), holding(held)))
    await_count(held, 10)
    for value, ack in reversed(held):
        if value not in unfinished:
            ack()
    wait_until(lambda: rabbit.unacked(queue) == 4)
    held[0][1]()
    wait_until(lambda: rabbit.unacked(queue) == 3)
    job.kill(wait=0)
    assert [body for *_, body in rabbit.take_all(queue)] == [b"4", b"5", b"9"]


def test_the_prefetch_grows_to_fill_a_batch(rabbit, queue, cluster):
    sizes = []
    rabbit.publish(queue, numbered(10_000))
    cluster.submit(chain(AmqpSpout(rabbit.url(), queue), patient_batches(sizes, 5000)))
    rabbit.await_empty(queue)
    assert sizes == [5000, 5000]


def test_a_batch_closes_when_the_broker_will_send_no_more(rabbit, queue, cluster):
    sizes = []
    rabbit.publish(queue, numbered(200))
    cluster.submit(chain(AmqpSpout(rabbit.url(), queue, prefetch=50), patient_batches(sizes, 100_000)))
    rabbit.await_empty(queue)
    assert sizes == [50] * 4


def test_large_messages_keep_the_prefetch_small(rabbit, queue, cluster):
    sizes = []
    rabbit.publish(queue, [bytes(2 << 20)] * 16)
    job = cluster.submit(chain(AmqpSpout(rabbit.url(), queue), patient_batches(sizes, 100_000)))
    rabbit.await_empty(queue)
    assert (sum(sizes), source(job).gauges["prefetch"]) == (16, 16)


def test_a_stalled_job_leaves_the_backlog_at_the_broker(rabbit, queue, cluster):
    go = threading.Event()
    rabbit.publish(queue, numbered(1000))
    job = cluster.submit(chain(AmqpSpout(rabbit.url(), queue), calling(lambda _: go.wait())))
    wait_until(lambda: source(job).gauges.get("lag") == 1000 - 16, lambda: source(job))
    go.set()
    wait_until(lambda: source(job).gauges["lag"] == 0)


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_messages_past_the_memory_limit_are_handed_back(rabbit, cluster, monkeypatch, kind):
    monkeypatch.setattr(deliveries, "MOST_BYTES", 200_000)
    monkeypatch.setattr(window, "_BYTES", 100_000)
    queue, go, seen = rabbit.create_queue(arguments={"x-queue-type": kind}), threading.Event(), []
    bodies = [body.ljust(10_000) for body in numbered(200)]
    rabbit.publish(queue, bodies)
    spout = AmqpSpout(rabbit.url(), queue, prefetch=1000)
    job = cluster.submit(chain(spout, calling(lambda t: (go.wait(), seen.append(t))), max_pending=1))
    # The broker sends its count after the deliveries, so they have all arrived.
    wait_until(lambda: source(job).pending and source(job).gauges.get("lag") == 0)
    go.set()
    wait_until(lambda: source(job).counters.acked == 200, lambda: source(job))
    assert sorted(tup.value for tup in seen) == sorted(bodies)
    assert any(tup.redelivered for tup in seen) and source(job).gauges["prefetch"] < 10
    job.kill()
    assert rabbit.take_all(queue) == []


def test_bad_payloads_do_not_use_up_a_small_prefetch(rabbit, queue, cluster, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE readings (humidity REAL)")
        rabbit.publish(queue, [b"", b"{bad", b"[", b'{"humidity": 70.5}'])
        steps = ParseJson({"humidity": float}), SqlInsert(f"sqlite:///{tmp_path}/a.db", "readings")
        job = cluster.submit(chain(AmqpSpout(rabbit.url(), queue, prefetch=2), *steps))
        rabbit.await_empty(queue)
        assert database.execute("SELECT * FROM readings").fetchall() == [(70.5,)]
    assert sorted(letter.values["value"] for letter in job.dead_letters()) == [b"", b"[", b"{bad"]
    assert rabbit.unacked(queue) == 0
