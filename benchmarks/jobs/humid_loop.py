"""The ceiling: the same work in one loop, which tracks and commits nothing."""

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from kafka_settings import CLIENT, GROUP, KAFKA, TOPIC
from samples import decode, is_humid, readings
from tally import RECORDS, Tally


def from_kafka():
    consumer = Consumer(
        {"bootstrap.servers": KAFKA, "group.id": GROUP, "enable.auto.commit": False, **CLIENT}
    )
    partitions = consumer.list_topics(TOPIC, timeout=30).topics[TOPIC].partitions
    consumer.assign([TopicPartition(TOPIC, partition, OFFSET_BEGINNING) for partition in partitions])
    while True:
        yield [decode(message.value()) for message in consumer.consume(1000, 0.01)]


def from_memory():
    payloads = readings(RECORDS)
    return (map(decode, payloads[at : at + 1000]) for at in range(0, RECORDS, 1000))


tally = Tally()
for batch in from_kafka() if TOPIC else from_memory():
    tally.add_many([reading.Humidity for reading in batch if is_humid(reading)])
