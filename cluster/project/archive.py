"""A project's files as one archive."""

import io
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import pathspec

from topology.api.errors import BadSetting
from topology.store.home import home

MAX_BYTES = 128 << 20
MAX_FILES = 20_000
IGNORE_FILE = ".topologyignore"
# Hidden files are version control, caches and, above all, secrets.
_IGNORED = [".*", "*.env", "__pycache__/", "node_modules/", "*.pyc", "*.egg-info/"]
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


def pack(root: Path) -> bytes:
    sizes: dict[Path, int] = {}
    total = 0
    for path in _files(root):
        sizes[path] = path.stat().st_size
        total += sizes[path]
        if total > MAX_BYTES or len(sizes) > MAX_FILES:
            largest = max(sizes, key=sizes.__getitem__).relative_to(root)
            raise BadSetting(
                f"{_too_large(f'The project in {root}')} Its largest file so far is {largest}. Move the "
                f"topology to a folder of its own, or list what to leave out in {IGNORE_FILE}."
            )
    buffer = io.BytesIO()
    with zipfile.ZipFile(
        buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for path in sizes:
            archive.write(path, path.relative_to(root).as_posix())
    return buffer.getvalue()


def check(packed: bytes, entry: str) -> None:
    """Refuses an archive that is broken, too large, or would write outside its folder."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                raise BadSetting(_too_large("The project"))
            for member in members:
                require_inside(member.filename)
            if entry not in archive.namelist():
                raise BadSetting(f"The project does not hold {entry}. Is it hidden, or in {IGNORE_FILE}?")
            if damaged := archive.testzip():
                raise BadSetting(f"The project's archive is damaged at {damaged!r}.")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise BadSetting(f"The project is not a whole zip archive: {error}") from None


def require_inside(name: str) -> None:
    # As a Windows path, both kinds of slash divide it, and a drive counts as absolute.
    if (path := PureWindowsPath(name)).anchor or ".." in path.parts:
        raise BadSetting(f"The project names {name!r}, which is outside its folder.")


def unpack(packed: bytes, entry: str, folder: Path) -> None:
    """`folder` appears whole or not at all."""
    check(packed, entry)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        for member in archive.infolist():
            path = archive.extract(member, draft)
            if member.external_attr >> 16 & 0o100:
                os.chmod(path, 0o700)
    draft.rename(folder)


def _too_large(what: str) -> str:
    return f"{what} is over the limit of {MAX_BYTES >> 20} MiB in {MAX_FILES:,} files."


def _files(root: Path) -> Iterator[Path]:
    own_rules = root / IGNORE_FILE
    rules = own_rules.read_text(encoding="utf-8-sig").splitlines() if own_rules.exists() else []
    ignored = pathspec.GitIgnoreSpec.from_lines([*_IGNORED, *rules])
    # The home holds the token, and may be the project's folder itself.
    private = [home().resolve() / part for part in ("token", "pool", "hosts", "local")]

    def is_shipped(path: Path) -> bool:
        name = path.relative_to(root).as_posix() + "/" * path.is_dir()
        is_environment = path.is_dir() and any((path / mark).exists() for mark in _MARKS_OF_AN_ENVIRONMENT)
        return not (ignored.match_file(name) or is_environment or path.resolve() in private)

    for folder, subfolders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        around = {parent.resolve() for parent in (here, *here.parents)}
        subfolders[:] = sorted(
            it for it in subfolders if is_shipped(here / it) and (here / it).resolve() not in around
        )
        yield from (
            here / name for name in sorted(names) if (here / name).is_file() and is_shipped(here / name)
        )
