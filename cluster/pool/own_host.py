"""The host behind a pool's own slots. It is a process apart, so that its workers outlive a crashed pool."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import filelock

from cluster.client import Client
from cluster.pool.host import Host
from cluster.wire.keys import write_privately
from topology.store.home import private_folder

_PATIENCE_SECONDS = 10.0


class OwnHost:
    """The pool's handle on it. One that an earlier pool left running is taken over."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._child: subprocess.Popen[bytes] | None = None

    def keep_running(self) -> None:
        if self._slots and not self._is_running():
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(self._slots)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                # Not the pool's own output, whose reader would wait for this process too.
                stderr=(log := (private_folder("pool") / "host.log").open("ab")),
                env={name: value for name, value in os.environ.items() if name != "TOPOLOGY_POOL"},
                start_new_session=True,
            )
            log.close()

    def stop(self) -> None:
        """Returns once its topologies have drained and its workers are gone."""
        is_told = False
        while self._is_running():
            if not is_told and _is_locked():
                with suppress(FileNotFoundError, ProcessLookupError):
                    os.kill(int((private_folder("pool") / "host.pid").read_text()), signal.SIGTERM)
                    is_told = True
            time.sleep(0.02)

    def _is_running(self) -> bool:
        return (self._child is not None and self._child.poll() is None) or _is_locked()


def _lock() -> filelock.BaseFileLock:
    return filelock.FileLock(private_folder("pool") / "host.lock")


def _is_locked() -> bool:
    try:
        with _lock().acquire(timeout=0):
            return False
    except filelock.Timeout:
        return True


def main(slots: int) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    folder = private_folder("pool")
    # An id that outlasts this process lets a new one say at once that the old one's workers are gone.
    id_file = folder / "host.id"
    if not id_file.exists():
        write_privately(id_file, os.urandom(8).hex().encode())
    host = Host(Client(), id_file.read_text(), private_folder("pool", "projects"), slots)
    signal.signal(signal.SIGTERM, lambda *_: host.leave())
    write_privately(folder / "host.pid", b"%d" % os.getpid())
    with _lock().acquire(timeout=5):
        host.run(_PATIENCE_SECONDS)


if __name__ == "__main__":
    main(int(sys.argv[1]))
