"""What measuring, a scraper and an open dashboard cost, and how soon a slow bolt is marked.

The cost is smaller than the difference between two runs, so one run alternates between the two ways.
"""

import json
import os
import statistics
import time

from benchmarks.harness import JOBS, round_count, running_pool, scratch, show, spread
from cluster.client import Client
from tests.support.browser import chromium, login_link
from tests.support.pool import cli
from tests.support.waiting import wait_until

PAIRS = round_count(12)
SECONDS = 2
SETTLING_SECONDS = 0.4
# A page stops asking and drawing while its tab is hidden, which a headless one never is.
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def measure(switches, page, is_watched):
    """Returns records a second, and records per second of the worker's CPU time."""
    (switches / "measured").touch() if is_watched else (switches / "measured").unlink(missing_ok=True)
    page.evaluate(SET_HIDDEN, not is_watched)
    time.sleep(SETTLING_SECONDS)
    before = json.loads((switches / "progress").read_text())
    for _ in range(SECONDS):
        if is_watched:
            Client().request("GET", ("metrics",), {}, None, 30, root="")
        time.sleep(1)
    after = json.loads((switches / "progress").read_text())
    count, seconds, cpu = (last - first for first, last in zip(before, after, strict=True))
    return 2 * count / seconds, 2 * count / cpu  # Half of the records reach the sink.


def seconds_to_mark(switches, page):
    measure(switches, page, is_watched=True)
    mark = page.locator(".node[data-name=count]", has_text="Bottleneck")
    mark.wait_for(state="detached")
    (switches / "slow").touch()
    began = time.monotonic()
    mark.wait_for()
    return time.monotonic() - began


def main():
    with scratch() as switches:
        os.environ["SWITCHES"] = str(switches)
        with running_pool(1) as pool, chromium() as browser:
            cli("submit", JOBS / "measured.py")
            wait_until((switches / "progress").exists, "the first records")
            page = browser.new_page(viewport={"width": 1400, "height": 1600})
            page.goto(login_link(pool.output) + "#topology=measured")
            page.locator(".u-legend").first.wait_for()
            orders = [(False, True), (True, False)] * (PAIRS // 2)
            pairs = [{way: measure(switches, page, way) for way in order} for order in orders]
            marked_in = seconds_to_mark(switches, page)
    rows = []
    for at, title in enumerate(["records/s", "records per CPU second of the worker"]):
        bare, watched = ([pair[way][at] for pair in pairs] for way in (False, True))
        ratios = [pair[True][at] / pair[False][at] for pair in pairs]
        rows.append(
            [title, *(f"{statistics.median(it):,.0f}" for it in (bare, watched)), spread(ratios, ".3f")]
        )
    show(
        f"Parse, filter, count in one worker. Median (range) of {PAIRS} pairs of {SECONDS} s.",
        ["", "unmeasured", "measured, scraped each second, dashboard open", "ratio"],
        rows,
    )
    print(f"\nA bolt that turned slow was marked in the browser after {marked_in:.1f} s.")
