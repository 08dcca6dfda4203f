"""Gathers the verbs, and turns errors into one message and exit code 1."""

import sys
from collections.abc import Callable

import typer

from cluster.cli import chaos, deploying, letters, local, new, rules, serving, table_service, watching
from cluster.cli.errors import explain
from cluster.project.environment import remember_secrets

_VERBS: dict[str, Callable[..., None]] = {
    "new": new.new,
    "run": local.run,
    "graph": local.graph,
    "pool": serving.pool,
    "worker": serving.worker,
    "tables": table_service.tables,
    "submit": deploying.submit,
    "list": watching.list_topologies,
    "status": watching.status,
    "dashboard": watching.dashboard,
    "logs": watching.logs,
    "tap": watching.tap,
    "activate": deploying.activate,
    "deactivate": deploying.deactivate,
    "rebalance": deploying.rebalance,
    "kill": deploying.kill,
    "dead-letters": letters.dead_letters,
    "chaos": chaos.chaos,
}


def main() -> None:
    app = typer.Typer(
        help="Run stream topologies: locally, or on a pool of workers.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, verb in _VERBS.items():
        app.command(name)(verb)
    app.add_typer(rules.verbs, name="rules")
    remember_secrets()
    try:
        app(prog_name="topology")
    except Exception as error:
        sys.exit(explain(error))
