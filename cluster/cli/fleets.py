"""`pool --on`, and the options that go with it."""

import os
import re
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from topology.api.errors import BadSetting
from topology.connect.drivers import require_driver
from topology.connect.settings import REFERENCE

if TYPE_CHECKING:
    from cluster.pool.fleet import Fleet


class Engine(StrEnum):
    PROCESSES = "processes"
    DOCKER = "docker"
    RAY = "ray"


On = Annotated[Engine, typer.Option(help="Where the slots are.")]
Variables = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="NAME", help="Docker and Ray: a variable that workers get from the pool."),
]
Image = Annotated[str | None, typer.Option(help="Docker: the workers' image. Default: topology-streams.")]
Memory = Annotated[str | None, typer.Option(metavar="SIZE", help="Docker: each worker's limit. Default: 1g.")]
Cpus = Annotated[float | None, typer.Option(min=0.01, help="Docker: each worker's limit. Default: 1.")]
Volumes = Annotated[
    list[str] | None,
    typer.Option("--volume", metavar="PATH[:ro]", help="Docker: a folder or file that workers can use."),
]


def on_processes(slots: int) -> Fleet:
    from cluster.pool.own_host import OwnHost

    return OwnHost(slots)


def on_docker(
    slots: int,
    variables: list[str],
    image: str | None,
    memory: str | None,
    cpus: float | None,
    paths: list[str],
) -> Fleet:
    require_driver("docker", "docker", "--on docker")
    from cluster.pool.on_docker.daemon import Settings
    from cluster.pool.on_docker.fleet import DockerFleet

    if memory and not re.fullmatch(r"(?i)0*[1-9]\d*(\.\d+)?[mg]b?", memory):
        raise BadSetting(f"--memory takes a size such as 512m or 2g, not {memory!r}.")
    settings = Settings(
        image=image or "topology-streams",
        memory=memory or "1g",
        cpus=cpus or 1,
        volumes=[_volume(path) for path in paths],
        variables=variables,
    )
    return DockerFleet(slots, settings)


def on_ray(slots: int, variables: list[str], host: str, state: str | None) -> Fleet:
    require_driver("ray", "ray", "--on ray")
    from cluster.pool.on_ray.fleet import RayFleet

    return RayFleet(slots, host, bool(state), variables)


def passed_on(names: list[str], state: str | None) -> list[str]:
    """The variables that were named, and those in the state store's URL."""
    for name in names:
        if "=" in name:
            raise BadSetting(
                "--env takes only a name, since others can read a command line. Export the value."
            )
        if name == "TOPOLOGY_TOKEN":
            raise BadSetting("Workers do not need the token. Leave out --env TOPOLOGY_TOKEN.")
        if name not in os.environ:
            raise BadSetting(f"--env names the variable {name}, which is not set.")
    return [*names, *REFERENCE.findall(state or "")]


def _volume(text: str) -> str:
    """It has the same path inside, so a topology names its files as it would on processes."""
    path = os.path.abspath(os.path.expanduser(text.removesuffix(":ro")))
    if ":" in path or not os.path.exists(path):
        raise BadSetting(f"--volume takes PATH or PATH:ro, which keeps its path inside. {path} is not there.")
    return f"{path}:{path}:{'ro' if text.endswith(':ro') else 'rw'}"
