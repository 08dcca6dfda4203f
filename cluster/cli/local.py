"""Verbs that need no pool: `run` and `graph`."""

import logging
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from cluster.cli.json_logs import JsonLogs, log_as_json
from cluster.cli.options import AsJson, NewName, Reset, Settings, Target, pairs
from cluster.cli.terminal import counters_text, guard_terminal, live_display
from cluster.cli.text import counted
from cluster.cli.verdict import exit_if_unhealthy
from topology.api.status import Status

if TYPE_CHECKING:
    from local_cluster import LocalJob, RunResult


def run(
    target: Target,
    dry: Annotated[
        bool, typer.Option("--dry", help="Sources ack and commit nothing, and sinks print.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Trace each emit, ack and fail.")] = False,
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Drain and stop after this many seconds.")
    ] = None,
    ui: Annotated[bool, typer.Option("--ui", help="Serve the dashboard, and print a link to it.")] = False,
    json_logs: JsonLogs = False,
    reset: Reset = False,
    name: NewName = None,
    settings: Settings = None,
) -> None:
    """Run a topology in this process, with live counters."""
    from cluster.project.loading import load, split_target
    from local_cluster import LocalCluster

    topology = load(
        *split_target(target), name, pairs(settings, "--set") | ({"debug": "true"} if debug else {})
    )
    # SIGINT too, since a shell starts a background job with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if json_logs:
        log_as_json(sys.stderr)
    say: Callable[[str], None] = (
        logging.getLogger("topology").info if json_logs else partial(print, file=sys.stderr)
    )
    submit = partial(LocalCluster().submit, topology, reset=reset, dry=dry)
    with ExitStack() as stack:
        if ui:
            from cluster.web.dashboard.local import local_dashboard
        job = stack.enter_context(local_dashboard(submit)) if ui else submit()
        guard_terminal(stack)
        # A live display would garble a trace or printed rows.
        is_live = sys.stderr.isatty() and not (dry or json_logs or topology.config.debug)
        result = _follow(job, timeout, live_display(stack) if is_live else lambda status: None, say)
    say(counters_text(result.status))
    if result.dead_letters and not dry:
        letters = counted(len(result.dead_letters), "dead letter")
        say(f"\nIt made {letters}. See: topology dead-letters {job.name} --local")
    exit_if_unhealthy(result.status, say)


def _follow(
    job: LocalJob, timeout: float | None, show: Callable[[Status], None], say: Callable[[str], None]
) -> RunResult:
    from local_cluster import grace_after

    left = float("inf") if timeout is None else timeout
    try:
        try:
            while left > 0 and not job.wait(min(left, 0.25)):
                left -= 0.25
                show(job.status())
        except KeyboardInterrupt:
            say("Draining. Press Ctrl-C again to stop at once.")
        if timeout is not None and left <= 0 and any(it.outage for it in job.status().components.values()):
            return job.kill(grace_after(timeout))
        return job.kill()
    except KeyboardInterrupt:
        return job.kill(wait=0)


def graph(
    target: Target,
    dot: Annotated[bool, typer.Option("--dot", help="Print DOT, for Graphviz.")] = False,
    as_json: AsJson = False,
    settings: Settings = None,
) -> None:
    """Draw a topology, as Mermaid or DOT."""
    from cluster.project import drawing
    from cluster.project.loading import load, split_target

    # What the file prints is no part of the drawing.
    with redirect_stdout(sys.stderr):
        described = load(*split_target(target), None, pairs(settings, "--set")).describe()
    if as_json:
        print(msgspec.json.encode(described).decode())
    else:
        print(drawing.as_dot(described) if dot else drawing.as_mermaid(described))
