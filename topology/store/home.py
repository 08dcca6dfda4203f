"""The folder that holds all local state."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("TOPOLOGY_HOME") or "~/.topology").expanduser().absolute()


def private_folder(*parts: str) -> Path:
    """A folder under the home that only this user can read: dead letters hold users' data."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = home()
    for part in parts:
        (folder := folder / part).mkdir(mode=0o700, exist_ok=True)
    return folder


def local_store() -> Path:
    """Where local runs keep their state, apart from a pool's."""
    return private_folder("local") / "state.db"
