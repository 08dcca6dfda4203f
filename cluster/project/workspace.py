"""The folder in which a host runs a topology: one for all its versions, brought up to date in place.

So versions do not pile up, what the job wrote there stays, and a data file keeps the path that its
read position is saved under.
"""

import io
import shutil
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

import filelock
import msgspec

from cluster.project import archive


class _Manifest(msgspec.Struct):
    digest: str = ""
    checksums: dict[str, int] = {}


def update(folder: Path, digest: str, fetch: Callable[[], bytes]) -> list[str]:
    """Makes `folder` hold that archive's files. Returns a note on each file that was in the way.

    An update that is cut off is finished by the next.
    """
    folder.mkdir(parents=True, exist_ok=True)
    record, draft = folder.with_suffix(".json"), folder.with_suffix(".draft")
    with filelock.FileLock(folder.with_suffix(".lock")):
        old = msgspec.json.decode(record.read_bytes(), type=_Manifest) if record.exists() else _Manifest()
        # The record outlasts a copy that someone has deleted.
        if old.digest == digest and any(folder.iterdir()):
            return []
        archive.check(packed := fetch())
        with zipfile.ZipFile(io.BytesIO(packed)) as zipped:
            members = [member for member in zipped.infolist() if not member.is_dir()]
            new = _Manifest(digest, {member.filename: member.CRC for member in members})
            for name, checksum in old.checksums.items() - new.checksums.items():
                if _checksum(folder / name) == checksum:
                    _remove(folder, name)
            notes = []
            for member in members:
                path = folder / member.filename
                is_unchanged = old.checksums.get(member.filename) == member.CRC and path.is_file()
                if not is_unchanged and _checksum(path) != member.CRC:
                    notes += _make_room(folder, path)
                    draft.write_bytes(zipped.read(member))
                    draft.chmod(0o700 if member.external_attr >> 16 & 0o100 else 0o600)
                    draft.replace(path)
        draft.write_bytes(msgspec.json.encode(new))
        draft.replace(record)
    return notes


def _checksum(path: Path) -> int | None:
    is_candidate = path.is_file() and path.stat().st_size <= archive.MAX_BYTES
    return zlib.crc32(path.read_bytes()) if is_candidate else None


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    # Python trusts compiled code while the source has the same size and the same second.
    shutil.rmtree((folder / name).with_name("__pycache__"), ignore_errors=True)
    # An empty folder could still be imported.
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _make_room(folder: Path, path: Path) -> list[str]:
    notes = []
    for obstacle in (*filter(Path.is_file, path.parents), *filter(Path.exists, [path])):
        names = (obstacle.with_name(f"{obstacle.name}.kept-{number}") for number in count(1))
        kept = obstacle.rename(next(name for name in names if not name.exists()))
        notes.append(
            f"the job wrote {obstacle.relative_to(folder)}, and this version ships its own. "
            f"The job's is now {kept}"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    return notes
