import pytest

from tests.support.mosquitto import mosquitto  # noqa: F401


@pytest.fixture(params=["5", "3.1.1"])
def version(request):
    return request.param
