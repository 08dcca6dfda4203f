"""Databases that are one file."""

import os
from contextlib import suppress
from pathlib import Path

from topology.api.errors import BadSetting
from topology.connect.settings import expand
from topology.connect.url import Url


def require_file_url(url: Url, product: str) -> None:
    if url.host or not url.path or url.path.startswith(":memory:"):
        raise BadSetting(
            f"{product} needs a file, as in {url.scheme}:///relative.db or {url.scheme}:////absolute/path.db."
        )


class DatabaseFile:
    def __init__(self, url: Url, product: str, launch_directory: Path, *, creates: bool) -> None:
        self._product = product
        self._opened: os.stat_result | None = None
        try:
            self.path = _locate(launch_directory / expand(url.path), product, creates)
        except OSError as error:
            raise BadSetting(f"the {product} file cannot be reached: {error}.") from None

    def __str__(self) -> str:
        return f"{self._product} file {self.path}"

    def is_in_place(self) -> bool:
        """Whether the path leads to the same file as at the first call."""
        try:
            now = self.path.stat()
        except OSError:
            return False
        self._opened = self._opened or now
        return os.path.samestat(self._opened, now)

    def require_in_place(self) -> None:
        """The drivers go on committing to a deleted file, where nobody will find the rows."""
        if not self.is_in_place():
            raise BadSetting(f"the {self} was deleted, moved or replaced while it was open. Start again.")

    def require_access(self, *suffixes: str) -> None:
        """To the file, to those that the database keeps beside it, and to their folder."""
        for path in (*(Path(f"{self.path}{it}") for it in ("", *suffixes)), self.path.parent):
            if path.exists() and not os.access(path, os.R_OK | os.W_OK):
                raise BadSetting(f"the {self} cannot be used: this user may not read and write {path}.")


def _locate(path: Path, product: str, creates: bool) -> Path:
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # To `is_file`, a file in a forbidden folder is missing.
    if path.is_file() or (creates and path.parent.is_dir() and not path.is_dir()):
        return path.resolve()
    remedy = "Create its folder" if creates else "Create it with its table"
    raise BadSetting(
        f"there is no {product} file {path}. {remedy}, or correct the URL: "
        "an absolute path comes after four slashes."
    )
