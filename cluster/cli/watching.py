"""Verbs that show what a pool is doing."""

import json
import time
from typing import Annotated

import typer

from cluster.cli.options import AsJson, Name
from cluster.cli.tables import printable, status_text, table
from cluster.client import Client

_POLL_SECONDS = 0.2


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
    print(f"\n{used} of {slots} slots in use, on {len(hosts)} host(s).")


def status(name: Name, as_json: AsJson = False) -> None:
    """Show a topology's health, counters, workers and last errors."""
    view = Client().get("topologies", name)
    print(json.dumps(view, indent=2) if as_json else status_text(view))


def logs(
    name: Name,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines.")] = False,
    tail: Annotated[int | None, typer.Option("--tail", "-n", min=1, help="Only the last lines.")] = None,
) -> None:
    """Print what a topology's workers have logged and printed."""
    client, cursor = Client(), None
    while True:
        page = client.get("topologies", name, "logs", cursor=cursor)
        if lines := page["lines"][-tail if tail and cursor is None else 0 :]:
            print(printable("\n".join(lines)), flush=True)
        if not follow:
            return
        cursor = page["cursor"]
        time.sleep(_POLL_SECONDS)


def tap(
    name: Name,
    component: Annotated[str, typer.Argument(help="The component to watch.")],
    count: Annotated[int | None, typer.Option("--count", "-n", min=1, help="Stop after this many.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a sample of what a component emits, without slowing it."""
    client, cursor, shown = Client(), None, 0
    while True:
        page = client.get("topologies", name, "tap", component=component, cursor=cursor)
        for sample in page["samples"]:
            values = json.dumps(sample["values"], ensure_ascii=False)
            print(json.dumps(sample) if as_json else printable(f"{sample['stream']}  {values}"), flush=True)
            if (shown := shown + 1) == count:
                return
        cursor = page["cursor"]
        time.sleep(_POLL_SECONDS)
