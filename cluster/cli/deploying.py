"""Verbs that change what a pool runs."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from cluster.cli.options import DrainSeconds, Name, NewName, Reset, Settings, Target, pairs
from cluster.cli.tables import components_table, printable
from cluster.client import Client
from cluster.wire.control import DRAIN_SECONDS, Rebalance, Recipe, Submission, Version
from topology.api.errors import BadSetting, TopologyFailed, Unavailable

View = dict[str, Any]

_UP = ("active", "inactive")
_OVER = ("finished", "killed", "failed")
# `topology pool & topology submit ...` should work.
_POOL_START_SECONDS = 5.0
_START_OUTAGE_SECONDS = 5.0
_LOST_POOL_SECONDS = 60.0


def submit(
    target: Target,
    wait: Annotated[bool, typer.Option("--wait", help="Return when a bounded topology has drained.")] = False,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Upgrade a running topology. If this fails, the old one goes on."),
    ] = False,
    reset: Reset = False,
    name: NewName = None,
    settings: Settings = None,
) -> None:
    """Ship a file's project to the pool and start its topology."""
    from cluster.project import archive
    from cluster.project.loading import load, project_root, split_target
    from topology.store.jobs import resume_notice

    file, variable = split_target(target)
    root, here = project_root(file), Path.cwd()
    recipe = Recipe(
        file=file.relative_to(root).as_posix(),
        variable=variable,
        name=name,
        settings=pairs(settings, "--set"),
    )
    version = Version(
        project="",
        recipe=recipe,
        graph=load(file, variable, name, recipe.settings).describe(),
        launch_directory=str(here),
        working_directory=here.relative_to(root).as_posix() if here.is_relative_to(root) else ".",
    )
    submission = Submission(version=version, archive=archive.pack(root), replace=replace, reset=reset)
    client = _await_pool()
    answer = client.post("topologies", body=submission)
    name = answer["name"]
    if answer["resuming"]:
        print(resume_notice(name, answer["resuming"]))
    view = _await_change(client, name, may_leave_waiting=not replace and not wait)
    print(f"Topology {name!r} is {view['state']}. Follow it with: topology status {name}", flush=True)
    if wait:
        view = _await(client, name, lambda view: view["state"] in _OVER)
        print(printable(components_table(view["components"])))
        if view["state"] != "finished":
            raise _failure(view)
        print(f"Topology {name!r} has drained.")


def rebalance(
    name: Name,
    workers: Annotated[
        int | None, typer.Option("--workers", "-n", min=1, help="The new number of workers.")
    ] = None,
    parallelism: Annotated[
        list[str] | None,
        typer.Option("--parallelism", "-e", metavar="COMPONENT=N", help="A new parallelism."),
    ] = None,
    wait: DrainSeconds = DRAIN_SECONDS,
) -> None:
    """Drain a topology, and start it again with new sizes, spread over today's hosts."""
    counts = pairs(parallelism, "--parallelism")
    if not all(count.isdecimal() for count in counts.values()):
        raise BadSetting("--parallelism takes a whole number, as in parse=4.")
    client = Client()
    request = Rebalance(workers=workers, parallelism={key: int(it) for key, it in counts.items()}, wait=wait)
    client.post("topologies", name, "rebalance", body=request)
    view = _await_change(client, name, may_leave_waiting=False)
    print(f"Topology {name!r} is {view['state']} on {len(view['workers'])} workers.")


def activate(name: Name) -> None:
    """Let a topology's spouts read again."""
    print(f"Topology {name!r} is {Client().post('topologies', name, 'activate')['state']}.")


def deactivate(name: Name) -> None:
    """Pause a topology's spouts. What is in flight goes on."""
    print(f"Topology {name!r} is {Client().post('topologies', name, 'deactivate')['state']}.")


def kill(name: Name, wait: DrainSeconds = DRAIN_SECONDS) -> None:
    """Drain a topology and stop it. Its positions and dead letters stay."""
    client = Client()
    client.post("topologies", name, "kill", wait=wait)
    view = _await(client, name, lambda view: view["state"] in _OVER)
    unfinished = sum(each["pending"] for each in view["components"].values() if each["kind"] == "spout")
    print(
        f"Topology {name!r} is killed." + (f" {unfinished:,} messages were unfinished." if unfinished else "")
    )


def _await_pool() -> Client:
    deadline = time.monotonic() + _POOL_START_SECONDS
    while True:
        try:
            if (client := Client()).get("hosts") or time.monotonic() > deadline:
                return client
        except Unavailable:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def _await_change(client: Client, name: str, may_leave_waiting: bool) -> View:
    patience = time.monotonic() + _START_OUTAGE_SECONDS

    def is_decided(view: View) -> bool:
        is_waiting = (
            any(each["outage"] for each in view["components"].values()) and time.monotonic() > patience
        )
        return view["state"] in (*_UP, *_OVER) or (may_leave_waiting and is_waiting)

    view = _await(client, name, is_decided)
    if view["fault"] or view["state"] == "killed":
        raise _failure(view)
    return view


def _await(client: Client, name: str, is_done: Callable[[View], bool]) -> View:
    told: set[str] = set()
    began = heard = time.monotonic()
    while True:
        try:
            view: View = client.get("topologies", name)
        except Unavailable:
            if time.monotonic() - heard > _LOST_POOL_SECONDS:
                raise
        else:
            heard = time.monotonic()
            for problem in view["problems"] if view["state"] not in _OVER else []:
                if (topic := " ".join(problem.split()[:3])) not in told:
                    told.add(topic)
                    print(printable(f"! {problem}"), file=sys.stderr)
            if is_done(view):
                return view
        time.sleep(0.03 if time.monotonic() - began < 2 else 0.2)


def _failure(view: View) -> TopologyFailed:
    if not (fault := view["fault"]) or view["state"] == "killed":
        return TopologyFailed(f"Topology {view['name']!r} was killed.")
    what = "failed" if view["state"] == "failed" else "could not be changed, and runs as before"
    details = "" if fault["permanent"] else fault["traceback"]
    return TopologyFailed(f"{details}\nTopology {view['name']!r} {what}: {fault['message']}".lstrip())
