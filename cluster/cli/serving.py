"""Verbs that stay in the foreground and offer slots: `pool` and `worker`."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from cluster.cli import fleets
from cluster.cli.fleets import Engine
from cluster.cli.json_logs import JsonLogs, log_as_json
from topology.api.errors import BadSetting

if TYPE_CHECKING:
    from cluster.pool.fleet import Fleet

Slots = Annotated[int, typer.Option("--workers", min=0, help="Worker slots on this host.")]
State = Annotated[str | None, typer.Option(help="A postgresql:// URL, which several hosts need.")]
_CORES = os.cpu_count() or 2


def pool(
    slots: Slots = _CORES,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 6627, or any if it is taken.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback it uses TLS.")
    ] = "127.0.0.1",
    state: State = None,
    on: fleets.On = Engine.PROCESSES,
    variables: fleets.Variables = None,
    image: fleets.Image = None,
    memory: fleets.Memory = None,
    cpus: fleets.Cpus = None,
    volumes: fleets.Volumes = None,
    json_logs: JsonLogs = False,
) -> None:
    """Run a coordinator and worker slots, until Ctrl-C."""
    prepare_to_serve(json_logs)
    if on is not Engine.DOCKER and (image or memory or cpus or volumes):
        raise BadSetting("--image, --memory, --cpus and --volume need --on docker.")
    names = fleets.passed_on(variables or [], state)
    if on is Engine.DOCKER:
        fleet = fleets.on_docker(slots, names, image, memory, cpus, volumes or [])
    elif on is Engine.RAY:
        fleet = fleets.on_ray(slots, names, host, state)
    else:
        fleet = fleets.on_processes(slots)
    run_pool(fleet, host, port, state)


def run_pool(
    fleet: Fleet,
    host: str,
    port: int | None,
    state: str | None,
    on_listening: Callable[[], None] = lambda: None,
) -> None:
    """`on_listening` is called once the API answers, before the pool's own host starts any worker."""
    from cluster.web.serve import serve

    serve(fleet, "127.0.0.1" if host == "localhost" else host, port, state, on_listening)


def worker(
    url: Annotated[str | None, typer.Option("--pool", metavar="URL", help="Default: TOPOLOGY_POOL.")] = None,
    slots: Slots = _CORES,
    state: Annotated[
        str | None, typer.Option(help="The pool's PostgreSQL URL, if it is another from this host.")
    ] = None,
    json_logs: JsonLogs = False,
) -> None:
    """Add this host's slots to a pool, until Ctrl-C."""
    prepare_to_serve(json_logs)
    from cluster.client import Client
    from cluster.pool.host import Host
    from cluster.pool.slots.child import ChildProcesses
    from cluster.web.stopping import on_stop_request
    from topology.store.home import private_folder

    client = Client(url)
    with closing(ChildProcesses()) as children:
        host = Host(client, os.urandom(8).hex(), private_folder("hosts"), slots, children.start, state)
        on_stop_request(host.leave_or_hurry)
        host.run()


def prepare_to_serve(json_logs: bool = False) -> None:
    if not sys.platform.startswith("linux"):
        raise BadSetting(
            "Pools need Linux. On this system, use `topology run`, or submit to a pool elsewhere."
        )
    if json_logs:
        log_as_json(sys.stdout)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", stream=sys.stdout)
