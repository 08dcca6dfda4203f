"""The inputs that several races share, and what must come of them."""

from collections import Counter
from contextlib import contextmanager
from functools import cache

from benchmarks.jobs.samples import decode, is_humid, readings, sentences
from benchmarks.race import Course
from tests.support.kafka import KafkaBroker

PARTITIONS = 4


@contextmanager
def topics_of_readings():
    """Gives a function from a number of records to the settings for a topic of so many."""

    @cache
    def settings(records):
        kafka.produce(topic := kafka.create_topic(partitions=PARTITIONS), readings(records))
        return {"KAFKA": kafka.servers, "TOPIC": topic}

    with KafkaBroker() as kafka:
        yield settings


@cache
def humidities(records, keep=is_humid):
    """The count and the total of those that are kept."""
    repeats = [(decode(payload), times) for payload, times in Counter(readings(records)).items()]
    kept = [(reading.Humidity, times) for reading, times in repeats if keep(reading)]
    return sum(times for _, times in kept), sum(humidity * times for humidity, times in kept)


@cache
def word_counts(words):
    counts = Counter()
    for sentence, times in Counter(sentences(words)).items():
        for word in sentence.split():
            counts[word] += times
    return Course(counts.total(), sum(count**2 for count in counts.values()))
