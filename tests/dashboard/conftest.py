from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import CHROMIUM, chromium

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def page():
    """The test fails if the page throws, breaks its own policy or asks another host for anything.

    Each test has its own browser, since Playwright keeps an event loop running in this thread.
    """
    if not CHROMIUM:
        pytest.skip("Needs Chromium: sudo apt-get install chromium")
    faults, hosts = [], set()
    with chromium() as browser:
        page = browser.new_context(viewport={"width": 1400, "height": 1000}).new_page()
        page.context.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield page
    assert (faults, hosts) == ([], {"127.0.0.1"})
