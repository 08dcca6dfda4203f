"""Arguments that several verbs take."""

from typing import Annotated

import typer

from cluster.wire.control import MAX_DRAIN_SECONDS
from topology.api.checks import require_topology_name
from topology.api.errors import BadSetting


def _checked_name(name: str) -> str:
    require_topology_name(name)
    return name


Target = Annotated[
    str,
    typer.Argument(
        metavar="FILE[:NAME]", help="A Python file, and which of its topologies if it has several."
    ),
]
Name = Annotated[str, typer.Argument(help="The topology's name, as `list` shows it.", callback=_checked_name)]
NewName = Annotated[
    str | None, typer.Option("--name", help="Run under this name, with positions of its own.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Set a field of Config, or else an environment variable for the file.",
    ),
]
Reset = Annotated[bool, typer.Option("--reset", help="Forget saved positions and start afresh.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DrainSeconds = Annotated[
    float,
    typer.Option(
        "--wait", "-w", min=0, max=MAX_DRAIN_SECONDS, help="Seconds that messages in flight get to finish."
    ),
]


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    if any(not key or not equals for key, equals, _ in (text.partition("=") for text in texts or [])):
        raise BadSetting(f"{option} takes the form KEY=VALUE.")
    return dict(text.split("=", 1) for text in texts or [])
