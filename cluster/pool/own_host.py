"""The host behind a pool's own slots. It is a process apart, so that its workers outlive a crashed pool."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import filelock

from cluster.client import Client
from cluster.pool.host import Host
from cluster.pool.slots.child import ChildProcesses, StartChild
from cluster.pool.slots.pauses import PauseWatch, is_stopped
from cluster.wire.keys import write_privately
from topology.store.home import private_folder

_PATIENCE_SECONDS = 10.0
_READ_SLOTS = signal.SIGUSR1


class OwnHost:
    """The pool's handle on it. One that an earlier pool left running is taken over."""

    def __init__(self, slots: int, program: tuple[str, ...] = (__name__,)) -> None:
        """`program` is the host's module and its arguments."""
        self.slots = slots
        self._program = program
        self._child: subprocess.Popen[bytes] | None = None
        self._pause_watch = PauseWatch()

    def start(self, url: str, token: str) -> None:
        write_privately(_file("slots"), b"%d" % self.slots)
        _signal(_READ_SLOTS if self.slots else signal.SIGTERM)

    def keep_running(self) -> None:
        if self._is_running() or not self.slots:
            return
        # Not the pool's own output, whose reader would wait for this process too.
        with _file("log").open("ab") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", *self._program],
                stdin=subprocess.PIPE,  # It closes when the pool ends.
                stdout=subprocess.DEVNULL,
                stderr=log,
                env={name: value for name, value in os.environ.items() if name != "TOPOLOGY_POOL"},
                start_new_session=True,
            )

    def stop(self) -> None:
        """Returns once its topologies have drained and its workers are gone."""
        is_told = False
        while self._is_running():
            is_told = is_told or _signal(signal.SIGTERM)
            time.sleep(0.02)

    def _is_running(self) -> bool:
        """Kills a host that has been paused for too long."""
        if (pid := _pid()) and self._pause_watch.is_overdue(is_stopped(pid)):
            _signal(signal.SIGKILL)
        return (self._child is not None and self._child.poll() is None) or pid is not None


def dismiss() -> None:
    """Tells a host that an earlier pool left running to drain and leave."""
    _signal(signal.SIGTERM)


def _file(suffix: str) -> Path:
    return private_folder("pool") / f"host.{suffix}"


def _pid() -> int | None:
    """Only while the lock shows that the number is still the host's."""
    try:
        with filelock.FileLock(_file("lock")).acquire(timeout=0):
            return None
    except filelock.Timeout:
        return int(_file("pid").read_text())


def _signal(number: int) -> bool:
    if pid := _pid():
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    return pid is not None


@contextmanager
def in_office(start_child: StartChild) -> Iterator[Host]:
    """Makes this process the pool's own host."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    predecessor = _file("id").read_text() if _file("id").exists() else None
    id, folder = os.urandom(8).hex(), private_folder("pool", "projects")
    host = Host(Client(), id, folder, 0, start_child, predecessor=predecessor)

    def read_slots(*_: object) -> None:
        host.slots = int(_file("slots").read_text())

    signal.signal(signal.SIGTERM, lambda *_: host.leave())
    signal.signal(_READ_SLOTS, read_slots)
    write_privately(_file("pid"), b"%d" % os.getpid())
    with filelock.FileLock(_file("lock")).acquire(timeout=5):
        write_privately(_file("id"), id.encode())
        read_slots()
        yield host


if __name__ == "__main__":
    children = ChildProcesses()
    with in_office(children.start) as own, closing(children):
        own.run(_PATIENCE_SECONDS)
