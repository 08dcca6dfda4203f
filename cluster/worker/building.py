"""Builds a worker's topology from a project or a plan, and checks that it is the submitted one."""

import os
import pkgutil
import socket
import time
from pathlib import Path
from typing import Any

from cluster.project import environment, plans
from cluster.project.loading import load
from cluster.wire.control import Launch
from topology.api.errors import BadSetting, Unavailable
from topology.api.graph import Topology
from topology.store.database import Database


def build(launch: Launch, database: Database) -> Topology:
    version = launch.assignment.version
    topology = _from_plan(launch, database) if version.is_service else _from_project(launch)
    return topology.resized(version.workers, version.parallelism)


def agrees(built: Any, stored: Any) -> bool:
    """In all that the stored description has, since a later release may describe more."""
    if isinstance(built, dict) and isinstance(stored, dict):
        # The keys of "streams" are the user's, so a further one is another graph.
        return all(
            key in built and (built[key] == value if key == "streams" else agrees(built[key], value))
            for key, value in stored.items()
        )
    if isinstance(built, list) and isinstance(stored, list):
        return len(built) == len(stored) and all(map(agrees, built, stored, strict=True))
    return bool(built == stored)


def _from_plan(launch: Launch, database: Database) -> Topology:
    assignment, recipe = launch.assignment, launch.assignment.version.recipe
    environment.remember_secrets()
    while True:
        try:
            arguments = plans.load(database, assignment.topology).arguments
            break
        except Unavailable:
            time.sleep(0.2)
    topology: Topology = pkgutil.resolve_name(f"{recipe.file}:{recipe.variable}")(arguments)
    if not agrees(topology.describe(), assignment.version.graph):
        raise BadSetting(
            f"{socket.gethostname()} builds another graph than the pool. "
            "Install the same release of topology-streams on both."
        )
    return topology


def _from_project(launch: Launch) -> Topology:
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
            "and restart that if the install is editable. Or put the module in the project."
        ) from error
    if not agrees(topology.describe(), version.graph):
        raise BadSetting(
            f"{recipe.file} built another graph on {socket.gethostname()} than where it was submitted. "
            "If it reads the environment, pass those values with --set KEY=VALUE."
        )
    return topology
