"""Simulated sensor readings, a few of them broken: python readings.py 127.0.0.1:9092 sensors 1000"""

import json
import random
import sys
from typing import NamedTuple

from confluent_kafka import Producer


class Reading(NamedTuple):
    sensor: str
    """No two readings share one, so each can be followed to its end."""
    humidity: float | None
    """None if the payload is broken."""
    payload: bytes


def make_readings(count, seed=0):
    dice = random.Random(seed)
    for number in range(count):
        sensor, humidity = f"sensor-{number:07d}", round(dice.uniform(30, 90), 2)
        message = {"SensorID": sensor, "Date_n_Time": "02-Jan-2027-10-15-30-123456", "Humidity": humidity}
        if number % 2000 == 500:
            yield Reading(sensor, None, json.dumps(message).encode()[:-12])
        elif number % 2000 == 1500:
            yield Reading(sensor, None, json.dumps(message | {"Humidity": "n/a"}).encode())
        else:
            yield Reading(sensor, humidity, json.dumps(message).encode())


def publish(producer, topic, readings):
    errors = []
    for number, reading in enumerate(readings, 1):
        producer.produce(
            topic, reading.payload, reading.sensor, on_delivery=lambda error, _: errors.append(error)
        )
        if number % 50_000 == 0:
            producer.flush(30)
    if producer.flush(30) or any(errors):
        sys.exit(f"Kafka did not take every reading: {next(filter(None, errors), 'no answer')}")


def connect(servers):
    return Producer({"bootstrap.servers": servers, "enable.idempotence": True, "enable.metrics.push": False})


if __name__ == "__main__":
    servers, topic, count = sys.argv[1:]
    publish(connect(servers), topic, make_readings(int(count)))
