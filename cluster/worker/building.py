"""Builds a worker's topology from the project's source, and checks that it is the submitted one."""

import os
import socket
from pathlib import Path

from cluster.project import environment
from cluster.project.loading import load
from cluster.wire.control import Launch
from topology.api.errors import BadSetting
from topology.api.graph import Topology


def build(launch: Launch) -> Topology:
    version = launch.assignment.version
    recipe, project = version.recipe, Path(launch.project_directory)
    (project / version.working_directory).mkdir(parents=True, exist_ok=True)
    os.chdir(project / version.working_directory)
    environment.require_same(version.environment)
    try:
        topology = load(project / recipe.file, recipe.variable, recipe.name, recipe.settings)
    except ModuleNotFoundError as error:
        raise BadSetting(
            f"the host {socket.gethostname()} lacks the module {error.name!r}, which {recipe.file} needs. "
            "Install it in the environment that runs the pool or `topology worker` there, "
            "or put it in the project."
        ) from error
    if topology.describe() != version.graph:
        raise BadSetting(
            f"{recipe.file} built another graph on {socket.gethostname()} than where it was submitted. "
            "If it reads the environment, pass those values with --set KEY=VALUE."
        )
    return topology.resized(version.workers, version.parallelism)
