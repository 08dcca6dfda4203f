import pytest

from tests.support.kafka import KafkaBroker
from tests.support.maven import MissingTool


@pytest.fixture(scope="session")
def kafka():
    """One real broker for the whole run. A test makes its own topics, and leaves the broker running."""
    try:
        broker = KafkaBroker()
    except MissingTool as missing:
        pytest.skip(f"Kafka cannot run: {missing}")
    with broker:
        yield broker
