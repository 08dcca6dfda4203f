"""Imports a user's file and finds its topology."""

import importlib.util
import os
import sys
from dataclasses import asdict, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from topology.api.builder import TopologyBuilder
from topology.api.checks import require_topology_name
from topology.api.config import Config
from topology.api.errors import BadSetting, suggest
from topology.api.graph import Topology

_OUR_NAMES = ("topology", "spouts", "bolts", "cluster", "local_cluster")


def split_target(target: str) -> tuple[Path, str | None]:
    """`FILE[:NAME]`. A Windows drive's colon is not followed by a name."""
    file, colon, variable = target.rpartition(":")
    path, name = (Path(file), variable) if colon and variable.isidentifier() else (Path(target), None)
    if not path.is_file():
        hint = suggest(path.name, [it.name for it in path.parent.glob("*.py")])
        raise BadSetting(f"There is no file {path}. {hint}")
    return path.absolute(), name


def project_root(file: Path) -> Path:
    """The file's folder, or the folder around the package that it is in."""
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def load(file: Path, variable: str | None, name: str | None, settings: dict[str, str]) -> Topology:
    """`settings` that are named like a field of `Config` replace it. The others go into the environment."""
    config_fields = asdict(Config()).keys()
    os.environ.update({key: value for key, value in settings.items() if key not in config_fields})
    topology = _find(_import(file), file.name, variable)
    if name:
        require_topology_name(name)
    overrides = {
        key: None if it.lower() == "none" else it for key, it in settings.items() if key in config_fields
    }
    try:
        config = msgspec.convert(asdict(topology.config) | overrides, Config, strict=False)
    except msgspec.ValidationError as error:
        raise BadSetting(f"--set does not fit Config: {error}") from None
    return replace(topology, name=name or topology.name, config=config)


def _import(file: Path) -> ModuleType:
    root = project_root(file)
    sys.path.insert(0, str(root))
    name = ".".join(file.relative_to(root).with_suffix("").parts)
    if name.partition(".")[0] in (*sys.modules, *_OUR_NAMES, *sys.stdlib_module_names):
        name = f"_project_{file.stem}"
    spec = importlib.util.spec_from_file_location(name, file)
    if not spec or not spec.loader:
        raise BadSetting(f"{file.name} is not a Python file.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except ImportError as error:
        _explain_clash(error, root)
        raise
    return module


def _explain_clash(error: ImportError, root: Path) -> None:
    top = (error.name or "").partition(".")[0]
    for path in (root / f"{top}.py", root / top / "__init__.py", root / top):
        if top in _OUR_NAMES and path.exists():
            raise BadSetting(
                f"Your {path.relative_to(root)} clashes with Topology's own {top!r}, and only one of them "
                f"can be imported ({error}). Rename yours, for example to my_{top}."
            ) from error


def _find(module: ModuleType, file: str, variable: str | None) -> Topology:
    members: dict[str, Any] = {key: it for key, it in vars(module).items() if not key.startswith("__")}
    topologies: dict[str, Any] = {key: it for key, it in members.items() if isinstance(it, Topology)}
    candidates = topologies or {key: it for key, it in members.items() if isinstance(it, TopologyBuilder)}
    if variable:
        by_name = {it.name: it for it in topologies.values()} | members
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
