"""Verbs that change what a pool runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cluster.cli.following import await_pool, await_start, await_view, failure, is_over
from cluster.cli.options import DrainSeconds, Name, NewName, Reset, Settings, Target, pairs
from cluster.cli.text import components_table, counted, printable
from cluster.client import Client
from cluster.wire.control import DRAIN_SECONDS, Rebalance, Recipe, Submission, Version
from topology.api.errors import BadSetting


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
    version, packed = _package(target, name, pairs(settings, "--set"))
    client = await_pool()
    submission = Submission(version=version, archive=packed, replace=replace, reset=reset)
    answer = client.post("topologies", body=submission)
    name = answer["name"]
    for notice in answer["notices"]:
        print(notice, flush=True)
    try:
        view = await_start(client, name, outlast_outages=wait or answer["has_fallback"])
        if not wait:
            print(f"Topology {name!r} is {view['state']}. Follow it with: topology status {name}")
            return
        print(f"Topology {name!r} has started. Waiting for its sources to end.", flush=True)
        view = await_view(client, name, is_over)
    except KeyboardInterrupt:
        print(f"\nTopology {name!r} goes on. Stop it with: topology kill {name}", file=sys.stderr)
        raise
    print(printable(components_table(view["components"])))
    if view["state"] != "finished":
        raise failure(view)
    for problem in view["problems"]:
        print(printable(f"! {problem}"))
    print(f"Topology {name!r} has drained.")
    if count := view["dead_letters"]:
        print(f"It has {counted(count, 'dead letter')}. See: topology dead-letters {name}")


def _package(target: str, name: str | None, settings: dict[str, str]) -> tuple[Version, bytes]:
    from cluster.project import archive, environment, importing, loading

    file, variable = loading.split_target(target)
    root, here = importing.project_root(file), Path.cwd()
    graph = loading.load(file, variable, name, settings).describe()
    files = archive.files_of(root)
    version = Version(
        project="",
        recipe=Recipe(
            file=file.relative_to(root).as_posix(), variable=variable, name=name, settings=settings
        ),
        graph=graph,
        launch_directory=str(here),
        working_directory=here.relative_to(root).as_posix() if here.is_relative_to(root) else ".",
        environment=environment.fingerprints(importing.imported_among(files), settings),
    )
    packed = archive.pack(root, files)
    print(
        f"Shipping {counted(len(files), 'file')} from {root} ({len(packed) // 1024 + 1:,} KiB).", flush=True
    )
    return version, packed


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
    """Drain a topology, and start it again with new sizes."""
    counts = pairs(parallelism, "--parallelism")
    if not all(count.isdecimal() for count in counts.values()):
        raise BadSetting("--parallelism takes a whole number, as in parse=4.")
    client = Client()
    request = Rebalance(workers=workers, parallelism={key: int(it) for key, it in counts.items()}, wait=wait)
    client.post("topologies", name, "rebalance", body=request)
    view = await_start(client, name, outlast_outages=True)
    print(f"Topology {name!r} is {view['state']} on {counted(len(view['workers']), 'worker')}.")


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
    view = await_view(client, name, is_over)
    print(f"Topology {name!r} is killed.")
    if left := sum(each["pending"] for each in view["components"].values() if each["kind"] == "spout"):
        print(f"It left {counted(left, 'message')} unfinished.")
