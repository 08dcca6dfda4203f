import pytest

from tests.support.kafka import KafkaBroker
from tests.support.skips import made_or_skipped


@pytest.fixture(scope="session")
def kafka():
    """One real broker for the whole run. A test makes its own topics, and leaves the broker running."""
    with made_or_skipped(KafkaBroker) as broker:
        yield broker
