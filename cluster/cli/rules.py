"""The `rules` verbs: apply a file of streams and rules to a pool, list them, and try one with no broker."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from cluster.cli.options import AsJson
from cluster.cli.text import counted, printable
from cluster.client import Client
from topology.api.errors import BadSetting

verbs = typer.Typer(help="Apply, list or try SQL rules.", no_args_is_help=True)


@verbs.command()
def apply(file: Annotated[Path, typer.Argument(help="JSON with `streams` and `rules`.")]) -> None:
    """Create or update a file's streams and rules on the pool. With any mistake, nothing changes."""
    client = Client()
    applied = _call(client, "PUT", "ruleset", body=file.read_bytes())
    print(
        f"Applied {counted(len(applied['streams']), 'stream')} and {counted(len(applied['rules']), 'rule')}."
    )
    statuses = {id: _call(client, "GET", "rules", id, "status") for id in applied["rules"]}
    ailing = {id: it for id, it in statuses.items() if it["message"] and it["status"] != "stopped"}
    _show(ailing)
    if any(it["status"] != "running" for it in ailing.values()):
        raise typer.Exit(1)


@verbs.command("list")
def list_rules(as_json: AsJson = False) -> None:
    """Show each rule's state, and what is wrong with it."""
    client = Client()
    statuses = {
        it["id"]: _call(client, "GET", "rules", it["id"], "status") for it in _call(client, "GET", "rules")
    }
    if as_json:
        print(msgspec.json.encode(statuses).decode())
    elif statuses:
        _show(statuses)
    else:
        print("The pool has no rules. Add some with: topology rules apply FILE")


@verbs.command("try")
def try_rules(
    rules: Annotated[str, typer.Argument(metavar="FILE|SQL", help="A file as for `apply`, or one SELECT.")],
    samples: Annotated[Path, typer.Argument(help="Messages: one on each line, or one JSON array.")],
    only: Annotated[
        str | None, typer.Option("--rule", metavar="ID", help="Which of the file's rules.")
    ] = None,
) -> None:
    """Print a rule's results for sample messages, as JSON lines. It needs no pool, and runs no action."""
    from cluster.services.rules.trying import rules_to_try, trial_lines

    chosen = rules_to_try(rules, only)
    failures = 0
    for spec, stream in chosen:
        for line, is_failure in trial_lines(spec, stream, samples):
            typer.echo(printable(f"{spec.id}: " * (len(chosen) > 1) + line), err=is_failure)
            failures += is_failure
    if failures:
        raise BadSetting(f"There would be {counted(failures, 'dead letter')}.")


def _call(client: Client, method: str, *path: str, body: bytes | None = None) -> Any:
    return msgspec.json.decode(client.request(method, path, {}, body, 300, root=""))


def _show(statuses: dict[str, Any]) -> None:
    for id, status in statuses.items():
        print(printable(": ".join(filter(None, [id, status["status"], status["message"]]))))
