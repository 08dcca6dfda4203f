"""Finds the topology in a user's file, and applies `--name` and `--set`."""

import os
from dataclasses import asdict, fields, replace
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from cluster.paths import reachable
from cluster.project.environment import remember_secrets
from cluster.project.importing import import_file, resolve_lazy_imports
from topology.api.builder import TopologyBuilder
from topology.api.checks import require_topology_name
from topology.api.config import Config, Guarantee
from topology.api.errors import BadSetting, suggest
from topology.api.graph import Topology

_CONFIG_FIELDS = [field.name for field in fields(Config)]


def split_target(target: str) -> tuple[Path, str | None]:
    """`FILE[:NAME]`. A Windows drive's colon is not followed by a name."""
    file, colon, name = target.rpartition(":")
    has_name = bool(colon and name) and not any(slash in name for slash in "/\\")
    path = Path(file if has_name else target)
    if not reachable(path).is_file() or path.suffix != ".py":
        nearby = sorted(it.name for it in (path if path.is_dir() else path.parent).glob("*.py"))
        raise BadSetting(
            f"There is no Python file {str(path)!r}. {suggest(path.name, nearby) if nearby else ''}"
        )
    return Path(os.path.abspath(path)), name if has_name else None


def load(file: Path, variable: str | None, name: str | None, settings: dict[str, str]) -> Topology:
    """`settings` that are named like a field of `Config` replace it. The others go into the environment."""
    if name is not None:
        require_topology_name(name)
    overrides = {}
    for key, value in settings.items():
        if key in _CONFIG_FIELDS:
            overrides[key] = None if value.lower() == "none" else value.lower()
        elif key.islower() and (close := get_close_matches(key, _CONFIG_FIELDS, n=1, cutoff=0.8)):
            raise BadSetting(f"--set {key}: Config has no such field. Did you mean {close[0]!r}?")
        else:
            os.environ[key] = value
    remember_secrets()
    module = import_file(file)
    resolve_lazy_imports(file, module, _worth_resolving(vars(module), variable))
    topology = _find(module, file.name, variable)
    try:
        config = msgspec.convert(asdict(topology.config) | overrides, Config, strict=False)
    except msgspec.ValidationError as error:
        choices = f". Known: {', '.join(it.value for it in Guarantee)}." * ("guarantee" in str(error))
        raise BadSetting(f"--set does not fit Config: {error}{choices}") from None
    return replace(topology, name=name or topology.name, config=config)


def _worth_resolving(members: dict[str, Any], variable: str | None) -> list[str]:
    """Lazy imports stay lazy, unless the topology may be among them."""
    if variable in members:
        return [variable]
    if variable:
        is_found = any(isinstance(it, Topology) and it.name == variable for it in members.values())
    else:
        is_found = any(isinstance(it, Topology | TopologyBuilder) for it in members.values())
    return [] if is_found else list(members)


def _find(module: ModuleType, file: str, variable: str | None) -> Topology:
    members: dict[str, Any] = {key: it for key, it in vars(module).items() if not key.startswith("__")}
    topologies: dict[str, Any] = {key: it for key, it in members.items() if isinstance(it, Topology)}
    candidates = topologies or {key: it for key, it in members.items() if isinstance(it, TopologyBuilder)}
    if variable:
        by_name = members | {it.name: it for it in topologies.values()} | topologies
        if variable not in by_name:
            raise BadSetting(f"{file} has no {variable!r}. {suggest(variable, candidates or members)}")
        found = by_name[variable]() if callable(by_name[variable]) else by_name[variable]
    elif len(set(map(id, candidates.values()))) == 1:
        found = next(iter(candidates.values()))
    elif candidates:
        raise BadSetting(
            f"{file} has several topologies. Choose one: {', '.join(f'{file}:{it}' for it in candidates)}"
        )
    else:
        raise BadSetting(
            f"{file} has no topology at its top level. End it with `job = builder.create_topology()`, "
            f"outside any `if __name__` block, or name a function that returns one: {file}:build"
        )
    found = found.create_topology() if isinstance(found, TopologyBuilder) else found
    if not isinstance(found, Topology):
        raise BadSetting(f"{file}:{variable} gives a {type(found).__name__}, not a topology.")
    return found
