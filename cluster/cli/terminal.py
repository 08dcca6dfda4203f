"""The live counters of a local run, and sharing the terminal with a debugger."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import msgspec

from cluster.cli.text import components_table, printable
from topology.api.status import Status

_NEEDS_THE_TERMINAL = ("builtins.breakpoint", "pdb.Pdb", "builtins.input")


def guard_terminal(stack: ExitStack) -> None:
    """A run that is stopped while a task waits at a debugger's prompt would leave it without echo."""
    if sys.platform != "win32" and sys.stdin and sys.stdin.isatty():
        import termios

        def restore(before: list[Any]) -> None:
            if termios.tcgetattr(sys.stdin) != before and os.tcgetpgrp(0) == os.getpgrp():
                termios.tcsetattr(sys.stdin, termios.TCSANOW, before)

        stack.callback(restore, termios.tcgetattr(sys.stdin))


def live_display(stack: ExitStack) -> Callable[[Status], None]:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    live = Live(
        console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()
    )
    stack.enter_context(live)
    # It gives the terminal up for good, since a redraw would wipe out what is being typed.
    sys.addaudithook(lambda event, _: live.stop() if event in _NEEDS_THE_TERMINAL else None)
    return lambda status: live.update(Text(counters_text(status), no_wrap=True), refresh=live.is_started)


def counters_text(status: Status) -> str:
    return printable(
        "\n! ".join([components_table(msgspec.to_builtins(status.components)), *status.problems])
    )
