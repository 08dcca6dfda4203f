"""In CI a skip is a failure, unless the test needs something that CI cannot have."""

import os

import pytest

from tests.support.maven import MissingTool


def made_or_skipped(server_class):
    try:
        return server_class()
    except MissingTool as missing:
        pytest.skip(f"{server_class.__name__} cannot run: {missing}")


def pytest_configure(config):
    config.addinivalue_line("markers", "licensed: needs a Vertica licence or an Azure account")
    config.addinivalue_line("markers", "soak: the long form of a check, run by `make soak`")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("licensed"):
        report.outcome = "failed"
        report.longrepr = f"CI does not allow this skip. {report.longrepr[2]}"
    return report
