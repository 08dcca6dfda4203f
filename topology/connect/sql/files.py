"""Databases that are one file."""

from pathlib import Path

from topology.api.errors import BadSetting
from topology.connect.settings import expand
from topology.connect.url import Url


def require_file_url(url: Url, product: str) -> None:
    if url.host or not url.path or url.path.startswith(":memory:"):
        raise BadSetting(
            f"{product} needs a file, as in {url.scheme}:///relative.db or {url.scheme}:////absolute/path.db."
        )


def locate(url: Url, product: str, launch_directory: Path, *, creates: bool) -> Path:
    path = launch_directory / expand(url.path)
    if path.is_file() or (creates and path.parent.is_dir() and not path.is_dir()):
        return path.resolve()
    remedy = "Create its folder" if creates else "Create it with its table"
    raise BadSetting(
        f"there is no {product} file {path}. {remedy}, or correct the URL: "
        "an absolute path comes after four slashes."
    )
