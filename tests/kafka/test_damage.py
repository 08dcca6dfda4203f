"""Batches that were damaged on the broker's disk."""

import pytest

from topology import BadSetting

LENGTH_AT = 8
"""Where a batch has its length."""


@pytest.fixture
def segment(kafka, topic):
    """The broker's file, with three batches of one size."""
    for value in (b"one", b"two", b"six"):
        kafka.produce(topic, [value])
    (segment,) = (kafka.home / "data" / f"{topic}-0").glob("*.log")
    return segment


def overwrite(segment, at, data):
    with segment.open("r+b") as file:
        file.seek(at)
        file.write(data)


def test_a_wrong_checksum_stops_the_job_before_that_batch(spout, start, segment, positions):
    overwrite(segment, segment.read_bytes().index(b"two"), b"x")
    task = start(spout(), wanted=1)
    task.ack(*task.read(1))
    task.wanted = 10
    with pytest.raises(BadSetting, match=r"offset 1 .* failed CRC32C check"):
        task.read(2)
    task.spout.close()
    assert positions.values[task.records[0].lane] == [1, 0]


def test_a_batch_that_the_broker_cannot_serve_is_an_outage_until_it_can(spout, start, segment):
    sound = segment.read_bytes()
    overwrite(segment, len(sound) // 3 + LENGTH_AT, bytes(4))
    task = start(spout())
    task.await_outage("failed at offset 1")
    overwrite(segment, 0, sound)
    assert task.read(3) == [0, 1, 2]
    task.run_until(lambda: task.outage is None)
