"""The sink that appends JSON Lines to a file."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from filelock import FileLock

from bolts.sinks.publishing import Message, Publisher, Stage
from bolts.sinks.templates import Template
from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError, Unavailable
from topology.api.tuples import Rows

_PASSING = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ESTALE}


class FileSink(Publisher):
    """Appends each tuple as a line, and acks it once that is on the disk.

    The line is a JSON object of the tuple's fields, or the one field that `payload` names.
    """

    batch_size = 20_000
    batch_seconds = 0.05
    writes_local_files = True

    def __init__(self, path: str | os.PathLike[str], *, payload: str | None = None) -> None:
        if not isinstance(path, str | os.PathLike) or not path:
            raise GraphError(f'FileSink takes a path, such as "out/readings.jsonl", not {path!r}.')
        super().__init__(Template("FileSink: the path", os.fspath(path)), payload)
        if self._address.fields:
            raise GraphError("FileSink writes one file, so its path cannot have a field in braces.")

    def __repr__(self) -> str:
        return f"FileSink({self._address.text!r})"

    def messages_of(self, rows: Rows) -> list[Message]:
        messages = super().messages_of(rows)
        if self._payload is not None:
            for message in messages:
                message.body = message.body.rstrip(b"\r\n")
                if b"\n" in message.body or b"\r" in message.body:
                    message.refuse(f"the field {self._payload!r} has a line break, so it is not one line.")
        return messages

    def connect(self, context: Context) -> None:
        self._path = context.launch_directory / Path(*self._address.expanded()).expanduser()
        if self._path.exists() and not self._path.is_file():
            raise BadSetting(f"cannot write {self._path}: it is not a regular file.")
        self._lock = FileLock(self._path.with_name(f".{self._path.name}.lock"))
        self.send([])

    def send(self, messages: Sequence[Message]) -> None:
        with self._opened() as file:
            _append(file, messages)
        for message in messages:
            message.stage = Stage.CONFIRMED

    def disconnect(self) -> None:
        """Nothing stays open."""

    @contextmanager
    def _opened(self) -> Iterator[FileIO]:
        """Opens it for each batch, so that it may be rotated, and keeps the other tasks out meanwhile."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, FileIO(self._path, "a+") as file:
                if not file.tell():
                    _sync_folder(self._path.parent)
                yield file
        except OSError as error:
            kind = Unavailable if error.errno in _PASSING else BadSetting
            raise kind(f"cannot write {self._path}: {error.strerror}.") from error


def _append(file: FileIO, messages: Sequence[Message]) -> None:
    """Writes all the lines or none, as far as it lives to."""
    size = file.tell()
    file.seek(max(size - 1, 0))
    # What a crash has cut gets its own line. It is not removed, since it may be someone's whole last line.
    closing = [] if file.read(1) in (b"", b"\n") else [b""]
    unwritten = memoryview(b"\n".join([*closing, *(message.body for message in messages), b""]))
    try:
        while unwritten:
            unwritten = unwritten[file.write(unwritten) :]
        os.fsync(file.fileno())
    except OSError:
        _take_back(file, size, messages)
        raise


def _take_back(file: FileIO, size: int, messages: Sequence[Message]) -> None:
    try:
        file.truncate(size)
    except OSError:
        for message in messages:
            message.stage = Stage.SENT


def _sync_folder(folder: Path) -> None:
    """A new file outlasts a power cut only if its folder does. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
