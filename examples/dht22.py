"""Simulated DHT22 sensors, for `bedroom.py`: python dht22.py 127.0.0.1:1883 1000"""

import json
import random
import sys
from datetime import datetime, timedelta

from paho.mqtt import publish

START = datetime(2027, 1, 2, 10, 15, 30, 123456)


def make_messages(count, seed=0):
    """Pairs of a topic and a payload. No two share a time."""
    dice = random.Random(seed)
    for number in range(count):
        quantity, low, high = ("Temperature", 15, 30) if number % 2 else ("Humidity", 30, 90)
        reading = {
            "SensorID": f"Dummy-{number % 2 + 1}",
            "Date_n_Time": (START + timedelta(seconds=number)).strftime("%d-%b-%Y-%H-%M-%S-%f"),
            quantity: f"{dice.uniform(low, high):.2f}",
        }
        yield f"Home/BedRoom/DHT22/{quantity}", json.dumps(reading)


if __name__ == "__main__":
    address, count = sys.argv[1:]
    host, port = address.split(":")
    publish.multiple([(*message, 1, False) for message in make_messages(int(count))], host, int(port))
