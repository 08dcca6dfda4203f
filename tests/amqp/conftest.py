import pytest

from local_cluster import LocalCluster
from tests.support.rabbitmq import rabbit  # noqa: F401


@pytest.fixture
def queue(rabbit):  # noqa: F811
    return rabbit.create_queue()


@pytest.fixture
def cluster():
    with LocalCluster() as cluster:
        yield cluster
