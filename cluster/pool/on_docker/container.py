"""A worker in a container.

The container's first process (cluster/worker/contained.py) calls the host on a Unix socket, the *line*. It
is handed the worker's pipe, output and environment there, so Docker's settings and logs hold none of them.
"""

import logging
import re
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from select import select

import msgspec
from docker.errors import APIError, DockerException

from cluster.pool.fleet import values_of
from cluster.pool.on_docker.daemon import Daemon, explained
from cluster.wire.control import Launch

_DOOR = "/run/topology"
_START_SECONDS = 30.0
_ACT_SECONDS = 0.05
_ROUNDS_PER_LOOK = 20

log = logging.getLogger("topology.host")


class ChildContainer:
    """Requests go to the daemon from `wait`, so that a slow daemon cannot make the host fall silent."""

    def __init__(
        self, daemon: Daemon, variables: list[str], launch: Launch, pipe: socket.socket, output: int
    ) -> None:
        self._requests: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._is_paused = False
        with explained("Docker did not start its container"):
            self._line = self._start(daemon, launch)
        (temporary := Path(launch.scratch_directory).with_name("tmp")).mkdir(exist_ok=True)
        socket.send_fds(self._line, [b"."], [pipe.fileno(), output])
        environment = {"TMPDIR": str(temporary)} | values_of(variables)
        self._line.sendall(msgspec.json.encode(environment) + b"\n")
        self.pid: int = self._container.attrs["State"]["Pid"]

    def terminate(self) -> None:
        self.resume()
        self._requests.put(partial(self._container.kill, "SIGTERM"))

    def kill(self) -> None:
        self._requests.put(self._container.kill)

    def pause(self) -> None:
        self._requests.put(self._container.pause)

    def resume(self) -> None:
        self._requests.put(self._unpause)

    def is_paused(self) -> bool:
        return self._is_paused

    def wait(self) -> int:
        with self._line as line:
            rounds = 0
            while not select([line], [], [], _ACT_SECONDS)[0]:
                if not self._requests.empty():
                    self._ask(self._requests.get())
                elif (rounds := rounds + 1) % _ROUNDS_PER_LOOK == 0:
                    self._ask(self._look)
            self._is_paused = False
            with suppress(OSError, ValueError):
                return int(line.recv(16))
        return -signal.SIGKILL  # It had no time to tell.

    def _start(self, daemon: Daemon, launch: Launch) -> socket.socket:
        worker = launch.assignment
        name = re.sub(r"(?a)[^\w.-]", "_", f"topology-{worker.topology}-{worker.index}-{worker.life:x}")
        with (
            tempfile.TemporaryDirectory() as folder,
            socket.socket(socket.AF_UNIX) as door,
            ExitStack() as undo,
        ):
            door.bind(f"{folder}/line")
            door.listen()
            door.settimeout(_START_SECONDS)
            command = ["-m", "cluster.worker.contained", f"{_DOOR}/line"]
            self._container = daemon.create(name, command, f"{folder}:{_DOOR}:ro")
            undo.callback(self._ask, partial(self._container.remove, force=True))
            self._container.start()
            self._container.reload()
            line, _ = door.accept()
            undo.pop_all()
        return line

    def _look(self) -> None:
        self._container.reload()
        self._is_paused = self._container.status == "paused"

    def _unpause(self) -> None:
        self._look()
        if self._is_paused:
            self._container.unpause()
            self._is_paused = False

    def _ask(self, request: Callable[[], None]) -> None:
        try:
            request()
        except (DockerException, OSError) as error:
            # Those mean that it has gone, or is in that state already.
            if not (isinstance(error, APIError) and error.is_client_error()):
                log.warning("container %s: %s", self._container.name, error)
