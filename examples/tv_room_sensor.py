"""A simulated sensor, once a second by default: python tv_room_sensor.py amqp://127.0.0.1 60 [SECONDS]"""

import json
import random
import sys
import time

import pika


def make_readings(count, seed=0):
    dice = random.Random(seed)
    for _ in range(count):
        yield {
            "temperature": dice.uniform(60, 90),
            "pressure": dice.uniform(990, 1030),
            "humidity": dice.uniform(30, 80),
        }


def publish(uri, count, pause="1"):
    with pika.Connection(pika.URLParameters(uri)) as connection:
        channel = connection.channel()
        channel.queue_declare("tv_room", durable=False)
        for reading in make_readings(int(count)):
            channel.basic_publish("", "tv_room", json.dumps(reading))
            time.sleep(float(pause))


if __name__ == "__main__":
    publish(*sys.argv[1:])
