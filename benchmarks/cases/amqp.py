"""The spout and the sink for RabbitMQ, with persistent messages."""

import os
from contextlib import contextmanager
from itertools import islice

import pika

from benchmarks.cases.case import (
    Case,
    Step,
    as_json,
    batches,
    begin,
    digits,
    each_n,
    n_in,
    place,
    read_digits,
    running,
    serving,
)
from bolts import AmqpPublish
from spouts import AmqpSpout
from tests.support.rabbitmq import RabbitMq

SERVER = serving(RabbitMq, RabbitMq.url)


@contextmanager
def own_channel():
    with pika.BlockingConnection(pika.URLParameters(os.environ["SERVER"])) as connection:
        yield connection.channel()


def consume(count):
    with own_channel() as channel:
        channel.basic_qos(prefetch_count=20_000)
        for method, _, body in islice(channel.consume(place(), inactivity_timeout=30), count):
            if not method.delivery_tag % 1000 or method.delivery_tag == count:
                channel.basic_ack(method.delivery_tag, multiple=True)
            yield body


def publish(rows):
    """In transactions, since this connection would wait for each message's confirmation."""
    queue, persistent = place(), pika.BasicProperties(delivery_mode=2)
    with own_channel() as channel:
        channel.tx_select()
        begin()
        for batch in batches(rows):
            for key, n in batch:
                channel.basic_publish("", queue, as_json(key, n), persistent)
            channel.tx_commit()
            yield from each_n(batch)


CASES = [
    Case(
        "AmqpSpout",
        50_000,
        read_digits,
        lambda rows: map(int, consume(len(list(rows)))),
        spout=lambda _: AmqpSpout(os.environ["SERVER"], queue=place()),
        prepare=lambda rows: running.server.publish(running.server.create_queue(place()), digits(rows)),
        server=SERVER,
    ),
    Case(
        "AmqpPublish",
        20_000,
        lambda: [Step(AmqpPublish(os.environ["SERVER"], place()))],
        publish,
        prepare=lambda _: running.server.create_queue(place()),
        server=SERVER,
        stored=lambda: n_in(consume(int(os.environ["RECORDS"]))),
    ),
]
