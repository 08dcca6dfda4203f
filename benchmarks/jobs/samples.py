"""The inputs, which the benchmark and the jobs both make: a seeded block, repeated."""

import random
from itertools import cycle, islice

import msgspec

BLOCK = 10_007
WORDS_A_SENTENCE = 10
FORM = b'{"SensorID":"sensor-%04d","Time":%d,"Humidity":%.2f,"Temperature":%.2f,"Room":"living-room-north"}'


class Reading(msgspec.Struct, gc=False):
    SensorID: str
    Humidity: float


decode = msgspec.json.Decoder(Reading).decode


def is_humid(reading):
    return reading.Humidity > 60


def readings(count):
    between = random.Random(0).uniform
    block = [FORM % (n % 1000, 1798880000000 + n, between(30, 90), between(15, 30)) for n in range(BLOCK)]
    return list(islice(cycle(block), count))


def sentences(words):
    """From 10,000 words, which are as unevenly common as a language's."""
    ranks = range(1, 10_001)
    drawn = iter(random.Random(0).choices(ranks, [1 / it for it in ranks], k=BLOCK * WORDS_A_SENTENCE))
    block = [" ".join(f"word{it}" for it in islice(drawn, WORDS_A_SENTENCE)) for _ in range(BLOCK)]
    return list(islice(cycle(block), words // WORDS_A_SENTENCE))
