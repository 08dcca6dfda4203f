"""What a slot runs its worker in: by default, a child process of the host."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from cluster.pool.slots.pauses import is_stopped
from cluster.wire.control import Launch


class Child(Protocol):
    """Only `wait` blocks, and the other calls do no harm once it has ended."""

    pid: int

    def terminate(self) -> None:
        """Asks it to stop, and ends any pause so that it can."""

    def kill(self) -> None: ...

    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def is_paused(self) -> bool: ...

    def wait(self) -> int:
        """The exit code, or minus the signal. Whatever the worker started goes with it."""


StartChild = Callable[[Launch, socket.socket, int], Child]
"""Also takes the worker's end of its pipe and the descriptor for its output. The caller closes both."""


class ChildProcess:
    def __init__(self, launch: Launch, pipe: socket.socket, output: int) -> None:
        self._process = subprocess.Popen(
            # -P keeps the working directory, where a user's cluster.py may be, off the path.
            [sys.executable, "-P", "-m", "cluster.worker", str(pipe.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[pipe.fileno()],
            env={name: value for name, value in os.environ.items() if name != "TOPOLOGY_TOKEN"},
            start_new_session=True,
        )
        self.pid = self._process.pid

    def terminate(self) -> None:
        self._process.terminate()
        self.resume()

    def kill(self) -> None:
        self._process.kill()

    def pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def is_paused(self) -> bool:
        return self._process.returncode is None and is_stopped(self.pid)

    def wait(self) -> int:
        code = self._process.wait()
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        return code
