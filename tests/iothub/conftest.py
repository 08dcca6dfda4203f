import pytest

from tests.support.iothub import StandIn


@pytest.fixture
def hub():
    with StandIn(partitions=2) as stand_in:
        yield stand_in
