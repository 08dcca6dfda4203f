import pytest

from tests.support.jobs import cluster  # noqa: F401
from tests.support.rabbitmq import rabbit  # noqa: F401


@pytest.fixture
def queue(rabbit):  # noqa: F811
    return rabbit.create_queue()
