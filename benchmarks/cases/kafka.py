"""The sink for Kafka. Its spout runs in the races with other frameworks."""

import os

from confluent_kafka import Producer

from benchmarks.cases.case import Case, Step, as_json, batches, begin, each_n, n_in, place, running, serving
from bolts import KafkaPublish
from tests.support.kafka import KafkaBroker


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
        "KafkaPublish",
        200_000,
        lambda: [Step(KafkaPublish(os.environ["SERVER"], place(), key="key"))],
        produce,
        prepare=lambda _: running.server.create_topic(place(), partitions=4),
        server=serving(KafkaBroker, lambda broker: broker.servers),
        stored=lambda: n_in(record.value() for record in running.server.records(place())),
    )
]
