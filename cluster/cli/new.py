"""The verb `new`, which writes a small project from the templates in `starter`."""

import shlex
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from topology.api.checks import require_topology_name
from topology.api.errors import BadSetting

_TEMPLATES = Path(__file__).with_name("starter")
# Packaging leaves out what begins with a dot, so the templates have other names.
_FILES = {
    "job.py": "job.py.in",
    "test_job.py": "test_job.py.in",
    "readings.jsonl": "readings.jsonl.in",
    "README.md": "README.md.in",
    ".vscode/launch.json": "launch.json.in",
    ".gitignore": "gitignore.in",
    ".topologyignore": "topologyignore.in",
}


def new(
    folder: Annotated[
        Path, typer.Argument(metavar="NAME", help="The project's folder. The topology is named after it.")
    ],
) -> None:
    """Write a small working project, with a test and a VS Code launch configuration."""
    name = folder.resolve().name
    require_topology_name(name)
    if taken := [str(folder / file) for file in _FILES if (folder / file).exists()]:
        raise BadSetting(f"That would overwrite {', '.join(taken)}. Choose another name.")
    for file, template in _FILES.items():
        text = Template((_TEMPLATES / template).read_text("utf-8")).safe_substitute(name=name)
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text, "utf-8")
    print(f"Wrote {', '.join(_FILES)}. Next:\n\n  cd {shlex.quote(str(folder))}\n  topology run job.py")
