"""Gathers the verbs, and turns errors into one message and exit code 1."""

import os
import sys
import traceback
from pathlib import Path
from types import TracebackType

import typer

from cluster.cli import chaos, deploying, letters, local, serving, watching
from cluster.cli.tables import printable
from topology.api.errors import GraphError, TopologyError
from topology.api.secrets import redact

_OUR_FOLDERS = tuple(
    f"{Path(__file__).parents[2] / name}{os.sep}" for name in ("topology", "cluster", "spouts", "bolts")
)

app = typer.Typer(
    help="Run stream topologies: locally, or on a pool of workers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for verb in (local.run, serving.pool, serving.worker, deploying.submit):
    app.command()(verb)
app.command("list")(watching.list_topologies)
for other in (
    watching.status,
    watching.logs,
    watching.tap,
    local.graph,
    deploying.activate,
    deploying.deactivate,
    deploying.rebalance,
    deploying.kill,
    letters.dead_letters,
    chaos.chaos,
):
    app.command()(other)


def main() -> None:
    try:
        app(prog_name="topology")
    except TopologyError as error:
        sys.exit(printable(redact(f"{_context(error)}Error: {error}")))
    except Exception as error:
        sys.exit(
            redact("".join(traceback.format_exception(type(error), error, _from_users_code(error))).rstrip())
        )


def _context(error: TopologyError) -> str:
    """Where in the user's code it happened."""
    if isinstance(error, GraphError):
        return "".join(traceback.format_tb(_from_users_code(error), limit=1))
    cause = error.__cause__
    is_bug = cause is not None and not isinstance(cause, TopologyError | ImportError)
    return (
        "".join(traceback.format_exception(type(cause), cause, _from_users_code(cause)))
        if cause and is_bug
        else ""
    )


def _from_users_code(error: BaseException) -> TracebackType | None:
    frames = error.__traceback__
    while frames:
        file = frames.tb_frame.f_code.co_filename
        if not file.startswith((*_OUR_FOLDERS, "<frozen", sys.prefix, sys.base_prefix)):
            return frames
        frames = frames.tb_next
    return None if isinstance(error, TopologyError) else error.__traceback__
