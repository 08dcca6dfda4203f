"""Verbs that show what a pool is doing."""

import json
import sys
import time
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from cluster.cli.following import POLL_SECONDS, get_patiently, is_over
from cluster.cli.json_logs import logbook_line_as_json
from cluster.cli.options import AsJson, Name
from cluster.cli.text import counted, printable, status_text, table
from cluster.client import Client


def list_topologies(as_json: AsJson = False) -> None:
    """List the pool's topologies."""
    client = Client()
    views = client.get("topologies")
    if as_json:
        print(json.dumps(views, indent=2))
        return
    rows = (
        [it["name"], it["state"], len(it["workers"]), "; ".join(it["problems"]) or "none"] for it in views
    )
    print(printable(table(["topology", "state", "workers", "problems"], rows)) if views else "No topologies.")
    hosts = client.get("hosts")
    used, slots = (sum(host[key] for host in hosts) for key in ("workers", "slots"))
    print(f"\n{used} of {counted(slots, 'slot')} in use, on {counted(len(hosts), 'host')}.")


def status(name: Name, as_json: AsJson = False) -> None:
    """Show a topology's health, counters, workers and last errors."""
    view = Client().get("topologies", name)
    print(json.dumps(view, indent=2) if as_json else status_text(view))


def dashboard() -> None:
    """Print a link that logs a browser in to the pool's dashboard. It works once, within an hour."""
    client = Client()
    print(client.url + client.post("logins")["path"])


def logs(
    name: Name,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines.")] = False,
    tail: Annotated[
        int | None, typer.Option("--tail", "-n", min=1, max=1_000_000, help="Only the last lines.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print what a topology's workers have logged and printed."""
    client = Client()
    page = client.get("topologies", name, "logs", tail=tail)
    while True:
        if lines := [logbook_line_as_json(name, line) if as_json else line for line in page["lines"]]:
            print(printable("\n".join(lines)), flush=True)
        if not page["has_more"]:
            if not follow:
                return
            time.sleep(POLL_SECONDS)
        page = get_patiently(client, "topologies", name, "logs", cursor=page["cursor"])


def tap(
    name: Name,
    component: Annotated[str, typer.Argument(help="The component to watch.")],
    count: Annotated[int | None, typer.Option("--count", "-n", min=1, help="Stop after this many.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a sample of what a component emits."""
    for sample in islice(_samples(name, component), count):
        values = json.dumps(sample["values"], ensure_ascii=False)
        print(json.dumps(sample) if as_json else printable(f"{sample['stream']}  {values}"), flush=True)


def _samples(name: str, component: str) -> Iterator[dict[str, Any]]:
    client, path = Client(), ("topologies", name, "tap")
    page = client.get(*path, component=component)
    while True:
        yield from page["samples"]
        if is_over(page):
            print(f"Topology {name!r} is {page['state']}.", file=sys.stderr)
            return
        time.sleep(POLL_SECONDS)
        page = get_patiently(client, *path, component=component, cursor=page["cursor"])
