"""Imports a user's file, so that it behaves alike under `run`, under `submit` and on a worker."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from cluster.project.archive import IGNORE_FILE
from local_cluster import LocalCluster
from topology.api.errors import BadSetting

_OUR_NAMES = ("topology", "spouts", "bolts", "cluster", "local_cluster")
_GUARD = 'Put that under `if __name__ == "__main__":`, and leave create_topology() outside.'


def project_root(file: Path) -> Path:
    """The nearest folder around it that has an ignore file, or else the one that it is imported from."""
    base = _import_base(file)
    return next((folder for folder in (base, *base.parents) if (folder / IGNORE_FILE).exists()), base)


def import_file(file: Path) -> ModuleType:
    base, root = _import_base(file), project_root(file)
    sys.path[:0] = dict.fromkeys(map(str, (base, root)))
    if file.parent != base:
        # A script finds its neighbours even if its folder happens to have an __init__.py.
        sys.path.append(str(file.parent))
    sys.argv = [str(file)]
    with _importing(file):
        return _import(file, base)


def resolve_lazy_imports(file: Path, module: ModuleType, names: Iterable[str]) -> None:
    """From Python 3.15, a module holds a stand-in for what it imports lazily, until that is first read."""
    with _importing(file):
        for name in names:
            getattr(module, name)


@contextmanager
def _importing(file: Path) -> Iterator[None]:
    try:
        with _local_runs_refused(file):
            yield
    except SystemExit as exit:
        raise BadSetting(f"{file.name} exits when it is imported ({exit.code}). {_GUARD}") from None
    except (ImportError, AttributeError) as error:
        for folder in (_import_base(file), project_root(file)):
            _explain_clash(error, folder)
        raise


def imported_among(files: Iterable[Path]) -> list[Path]:
    imported = {_file_of(name) for name in list(sys.modules)}
    return [file for file in files if file in imported]


def _file_of(module: str) -> Path | None:
    # Not getattr, which would run a lazy module's import.
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) else None


def _is_from(folder: Path, module: str) -> bool:
    return (file := _file_of(module)) is not None and file.is_relative_to(folder)


def _import_base(file: Path) -> Path:
    """The file's folder, or the folder around the package that it is in."""
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _import(file: Path, base: Path) -> ModuleType:
    top, *rest = file.relative_to(base).with_suffix("").parts
    source = base / top / "__init__.py" if rest else file
    if top in (*sys.modules, *_OUR_NAMES, *sys.stdlib_module_names) or "." in top:
        top = f"_project_{top.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(top, source)
    assert spec and spec.loader
    sys.modules[top] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return importlib.import_module(".".join([top, *rest]).removesuffix(".__init__"))


@contextmanager
def _local_runs_refused(file: Path) -> Iterator[None]:
    """Such a run would take a live job's messages, here and on every worker, and might never end."""

    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise BadSetting(f"{file.name} starts a LocalCluster when it is imported. {_GUARD}")

    submit = LocalCluster.submit
    LocalCluster.submit = refuse  # type: ignore[method-assign]
    try:
        yield
    finally:
        LocalCluster.submit = submit  # type: ignore[method-assign]


def _explain_clash(error: ImportError | AttributeError, folder: Path) -> None:
    if isinstance(error, ImportError):
        module = error.name or ""
    else:
        module = error.obj.__name__ if isinstance(error.obj, ModuleType) else ""
    top = module.partition(".")[0]
    # A name that is missing from a module in the user's own package is a plain slip.
    if top not in (*_OUR_NAMES, *sys.stdlib_module_names) or (module != top and _is_from(folder, module)):
        return
    owner = "Topology's" if top in _OUR_NAMES else "Python's"
    for name in (top, module):
        stem = name.replace(".", "/")
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if (folder / path).exists():
                raise BadSetting(
                    f"Your {path} clashes with {owner} own {name!r}, and only one of them can be imported "
                    f"({error}). Rename yours, for example to my_{top}."
                ) from None
