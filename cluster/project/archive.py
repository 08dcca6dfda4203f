"""A project's files as one archive."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PureWindowsPath

from cluster.paths import reachable
from topology.api.errors import BadSetting
from topology.store.home import home

MAX_BYTES = 128 << 20
MAX_FILES = 20_000
IGNORE_FILE = ".topologyignore"
# Hidden files are version control, caches and, above all, secrets.
_IGNORED = [".*", f"!/{IGNORE_FILE}", "*.env", "__pycache__/", "node_modules/", "*.pyc", "*.egg-info/"]
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_PARTS_OF_A_HOME = ("token", "pool", "hosts", "local")
_LIMIT = f"the limit of {MAX_BYTES >> 20} MiB in {MAX_FILES:,} files"


def files_of(root: Path) -> list[Path]:
    """Those that are shipped. It stops as soon as they are too many or too large."""
    sizes: dict[Path, int] = {}
    total = 0
    for path in _walk(root):
        try:
            sizes[path] = path.stat().st_size
        except FileNotFoundError:
            continue
        total += sizes[path]
        if total > MAX_BYTES or len(sizes) > MAX_FILES:
            largest = max(sizes, key=sizes.__getitem__).relative_to(root)
            raise BadSetting(
                f"The project in {root} is over {_LIMIT}. Its largest file so far is {largest}. Move the "
                f"topology to a folder of its own, or list what to leave out in {IGNORE_FILE}."
            )
    return list(sizes)


def pack(root: Path, files: Iterable[Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(
        buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for path in files:
            try:
                archive.write(path, path.relative_to(root).as_posix())
            except FileNotFoundError:
                continue  # Such as the journal of a database that the running version writes to.
            except (OSError, UnicodeError) as error:
                raise BadSetting(
                    f"Cannot ship {path} ({error}). To leave it out, list it in {IGNORE_FILE}."
                ) from None
    return buffer.getvalue()


def check(packed: bytes) -> list[str]:
    """Returns its files' names. Refuses an archive that is broken, too large, or reaches outside."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                raise BadSetting(f"The project is over {_LIMIT}.")
            for member in members:
                require_inside(member.filename)
                if not Path(member.filename).name:
                    raise BadSetting("The project's archive holds a file with no name.")
            if damaged := archive.testzip():
                raise BadSetting(f"The project's archive is damaged at {damaged!r}.")
            return archive.namelist()
    # RuntimeError is for encryption, and for a compression that zipfile lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BadSetting(f"The project is not a whole, plain zip archive: {error}") from None


def require_inside(name: str) -> None:
    # As a Windows path, both kinds of slash divide it, and a drive counts as absolute.
    if (path := PureWindowsPath(name)).anchor or ".." in path.parts:
        raise BadSetting(f"The project names {name!r}, which is outside its folder.")


def _walk(root: Path) -> Iterator[Path]:
    is_ignored = _ignore_rules(root)
    own_home = home().resolve()

    def is_shipped(path: Path) -> bool:
        name = path.relative_to(root).as_posix() + "/" * path.is_dir()
        if is_ignored(name) or any(os.path.exists(path / it) for it in _MARKS_OF_AN_ENVIRONMENT):
            return False
        # A home holds a token, and may be the project's folder itself.
        real = path.resolve()
        return real.name not in _PARTS_OF_A_HOME or not (
            real.parent == own_home or os.path.exists(real.parent / "pool" / "address")
        )

    for folder, subfolders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        around = {parent.resolve() for parent in (here, *here.parents)}
        subfolders[:] = sorted(
            it for it in subfolders if is_shipped(here / it) and (here / it).resolve() not in around
        )
        files = (here / name for name in sorted(names))
        yield from (file for file in files if is_shipped(file) and reachable(file).is_file())


def _ignore_rules(root: Path) -> Callable[[str], bool]:
    import pathspec  # Only `submit` needs it, while every pool, host and worker imports this module.

    path = root / IGNORE_FILE
    try:
        rules = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
        return pathspec.GitIgnoreSpec.from_lines([*_IGNORED, *rules]).match_file
    except ValueError as error:
        raise BadSetting(f"{path} must be UTF-8 text with patterns as in a .gitignore: {error}") from None
