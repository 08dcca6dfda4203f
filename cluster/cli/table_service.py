"""The verb `tables`: a pool that fills tables as a file declares."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from cluster.cli import fleets, serving
from cluster.cli.options import Reset
from cluster.cli.text import printable
from cluster.client import Client, address_file
from topology.api.errors import BadSetting, TopologyError
from topology.connect.drivers import require_driver

log = logging.getLogger("topology.tables")

_WATCH_SECONDS = 0.5


def tables(
    file: Annotated[
        Path, typer.Argument(envvar="CONFIG_FILE", help="A HOCON file with the source, target and tables.")
    ],
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: the file's, or 9000.")] = None,
    host: Annotated[
        str | None, typer.Option(help="Default: the file's, or 127.0.0.1. Beyond loopback it uses TLS.")
    ] = None,
    state: serving.State = None,
    submit: Annotated[
        bool, typer.Option("--submit", help="Give the file to a pool that runs already.")
    ] = False,
    reset: Reset = False,
) -> None:
    """Fill tables from IoT Hub, MQTT, Kafka or AMQP, until Ctrl-C."""
    require_driver("hocon", "tables", "This verb")
    from cluster.services.tables.config import read_config

    config = read_config(file)

    def configure(client: Client) -> None:
        for notice in client.post("streaming", "setup", body=config.setup, reset=reset)["notices"]:
            print(notice, flush=True)

    def on_listening() -> None:
        # Not TOPOLOGY_POOL, which may name another pool.
        configure(client := Client(address_file().read_text()))
        threading.Thread(target=_log_health, args=[client], daemon=True).start()

    if not submit:
        serving.prepare_to_serve()
        port = config.port if port is None else port
        serving.run_pool(fleets.on_processes(1), host or config.host, port, state, on_listening)
    elif (host, port, state) != (None, None, None):
        raise BadSetting("--submit starts no pool, so it takes no --host, --port or --state.")
    else:
        configure(Client())
        print("The pool has the file. To see how it goes, run: topology status tables")


def _log_health(client: Client) -> None:
    said = None
    while True:
        with suppress(TopologyError):  # The pool is stopping.
            status = msgspec.json.decode(client.request("GET", ("status",), {}, None, 30, root=""))
            if (text := summary(status["streaming"])) not in (said, None):
                log.info("Tables: %s", said := text)
        time.sleep(_WATCH_SECONDS)


def summary(health: dict[str, Any]) -> str | None:
    """It has no counts, so that it seldom changes. None while the pool's own slot is coming or going."""
    notes = [health["state"], *health["problems"]]
    if any("waits for a slot" in note for note in notes):
        return None
    if health["deadLetters"]:
        notes.append("some messages made no row: see `topology dead-letters tables`")
    if health["sameKey"]:
        notes.append("some messages replaced others with the same key: see `topology logs tables`")
    return printable("; ".join(notes))
