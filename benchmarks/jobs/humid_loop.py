"""The ceiling: the same work in one loop, which tracks and commits nothing."""

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from tally import CLIENT, GROUP, KAFKA, TOPIC, Tally, is_humid


class Reading(msgspec.Struct, gc=False):
    SensorID: str
    Humidity: float


decode, tally = msgspec.json.Decoder(Reading).decode, Tally()
consumer = Consumer({"bootstrap.servers": KAFKA, "group.id": GROUP, "enable.auto.commit": False, **CLIENT})
partitions = consumer.list_topics(TOPIC, timeout=30).topics[TOPIC].partitions
consumer.assign([TopicPartition(TOPIC, partition, OFFSET_BEGINNING) for partition in partitions])
while tally.count < tally.expected:
    if readings := [decode(message.value()) for message in consumer.consume(1000, 0.01)]:
        tally.add([reading.Humidity for reading in readings if is_humid(reading)])
