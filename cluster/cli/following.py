"""Waits for a pool to carry out what it was asked, and tells of problems meanwhile."""

import sys
import time
from collections.abc import Callable
from typing import Any

from cluster.cli.text import printable
from cluster.client import Client
from topology.api.errors import TopologyFailed, Unavailable

View = dict[str, Any]

POLL_SECONDS = 0.2
# `topology pool & topology submit ...` should work.
_POOL_START_SECONDS = 5.0
_START_PROBLEM_SECONDS = 5.0
_LOST_POOL_SECONDS = 60.0


def is_over(view: View) -> bool:
    return view["state"] in ("finished", "killed", "failed")


def await_pool() -> Client:
    deadline = time.monotonic() + _POOL_START_SECONDS
    while True:
        try:
            if (client := Client()).get("hosts") or time.monotonic() > deadline:
                return client
        except Unavailable:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def await_start(client: Client, name: str, *, outlast_outages: bool) -> View:
    """Raises if the start fails, or if the change that led to it is undone."""
    patience = time.monotonic() + _START_PROBLEM_SECONDS

    def is_decided(view: View) -> bool:
        # Once a change is undone, the old version may wait for the same server, with no deadline.
        may_give_up = view["fault"] or not outlast_outages
        if view["state"] == "starting" and may_give_up and time.monotonic() > patience:
            return any(each["outage"] for each in view["components"].values())
        return view["state"] in ("active", "inactive") or is_over(view)

    view = await_view(client, name, is_decided)
    if view["fault"] or view["state"] == "killed":
        raise failure(view)
    return view


def await_view(client: Client, name: str, is_done: Callable[[View], bool]) -> View:
    told: set[tuple[str, ...]] = set()
    began = time.monotonic()
    while True:
        view: View = get_patiently(client, "topologies", name)
        for problem in [] if is_over(view) else view["problems"]:
            # Its first words say what and where. The rest holds counts that keep changing.
            if (topic := tuple(problem.split()[:3])) not in told:
                told.add(topic)
                print(printable(f"! {problem}"), file=sys.stderr)
        if is_done(view):
            return view
        time.sleep(0.03 if time.monotonic() - began < 2 else POLL_SECONDS)


def get_patiently(client: Client, *path: str, **query: Any) -> Any:
    """For a pool that has answered before, and may be restarting."""
    deadline = time.monotonic() + _LOST_POOL_SECONDS
    while True:
        try:
            return client.get(*path, **query)
        except Unavailable:
            if time.monotonic() > deadline:
                raise
        time.sleep(POLL_SECONDS)


def failure(view: View) -> TopologyFailed:
    if not (fault := view["fault"]):
        return TopologyFailed(f"Topology {view['name']!r} was killed.")
    what = "failed" if view["state"] == "failed" else "could not be changed, and runs as before"
    details = "" if fault["permanent"] else fault["traceback"]
    return TopologyFailed(f"Topology {view['name']!r} {what}: {fault['message']}\n{details}")
