"""Lets a script tell a run that came to its end from one that also went well."""

from collections.abc import Callable

import typer

from cluster.cli.text import counted
from topology.api.status import Status, fail_seldom

UNHEALTHY = 3
"""The exit code. 1 is an error, and 2 a wrong option."""


def exit_if_unhealthy(status: Status, say: Callable[[str], None]) -> None:
    """Health goes by the latest messages, and waits for a few. So the whole run is counted too."""
    components = status.components.values()
    messages = sum(it.counters.acked for it in components if it.kind == "spout")
    letters = sum(it.counters.dead_lettered for it in components)
    bolts = [it.counters for it in components if it.kind == "bolt"]
    failures = [(it.failed + it.timed_out, it.executed) for it in bolts]
    if 0 < messages < 2 * letters and not fail_seldom(failures):
        say(f"It ended unhealthy, with {counted(letters, 'dead letter')} for {counted(messages, 'message')}.")
    elif not status.healthy:
        say("It ended unhealthy.")
    else:
        return
    raise typer.Exit(UNHEALTHY)
