import pytest

from tests.spouts.contract import SpoutContract


@pytest.fixture
def source(kafka, topic, spout):
    def fill(values):
        kafka.produce(topic, values)
        return spout

    return fill


class TestContract(SpoutContract):
    pass
