"""The spout and the sink for Kafka."""

import os
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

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
from benchmarks.jobs.kafka_settings import CLIENT
from bolts import KafkaPublish
from spouts import KafkaSpout
from tests.support.kafka import KafkaBroker

SERVER = serving(KafkaBroker, lambda broker: broker.servers)
PARTITIONS = 4


def consume(rows):
    left = sum(1 for _ in rows)
    settings = {"group.id": place(), "enable.auto.commit": False, **CLIENT}
    with closing(Consumer({"bootstrap.servers": os.environ["SERVER"], **settings})) as consumer:
        consumer.list_topics(place(), timeout=30)
        consumer.assign([TopicPartition(place(), it, OFFSET_BEGINNING) for it in range(PARTITIONS)])
        begin()
        while left:
            left -= len(messages := consumer.consume(1000, 0.01))
            yield from [int(message.value()) for message in messages]


def produce(rows):
    producer, topic = (
        Producer({"bootstrap.servers": os.environ["SERVER"], "enable.idempotence": True}),
        place(),
    )
    producer.list_topics(topic, timeout=30)  # Or the first record waits a second for metadata.
    begin()
    for batch in batches(rows, 10_000):
        for key, n in batch:
            producer.produce(topic, as_json(key, n), key)
        producer.flush()
        yield from each_n(batch)


CASES = [
    Case(
        "KafkaSpout",
        1_000_000,
        read_digits,
        consume,
        spout=lambda _: KafkaSpout(os.environ["SERVER"], place(), group=place()),
        prepare=lambda rows: running.server.produce(
            running.server.create_topic(place(), PARTITIONS), digits(rows)
        ),
        server=SERVER,
    ),
    Case(
        "KafkaPublish",
        200_000,
        lambda: [Step(KafkaPublish(os.environ["SERVER"], place(), key="key"))],
        produce,
        prepare=lambda _: running.server.create_topic(place(), PARTITIONS),
        server=SERVER,
        stored=lambda: n_in(record.value() for record in running.server.records(place())),
    ),
]
