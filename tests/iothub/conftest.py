import pytest

from tests.support.iothub import StandIn


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Azure's client sleeps most of a second as it connects, so some of the contract's variants soak."""
    for item in items:
        params = item.callspec.params if hasattr(item, "callspec") else {}
        if "site" in params and params.get("before", 3) != 3:
            item.add_marker(pytest.mark.soak)


@pytest.fixture
def hub():
    with StandIn(partitions=2) as stand_in:
        yield stand_in
