"""What a slot runs its worker in: by default, a process on the same machine."""

import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from cluster.pool.slots.pauses import is_stopped
from cluster.wire.control import Launch
from cluster.wire.forks import Fork, Template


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


class ChildProcesses:
    """`start` is a `StartChild`. Each worker is a fork, so that no start or restart waits for imports."""

    def __init__(self) -> None:
        environment = {name: value for name, value in os.environ.items() if name != "TOPOLOGY_TOKEN"}
        self._template = Template(["-m", "cluster.worker"], environment)

    def start(self, launch: Launch, pipe: socket.socket, output: int) -> Child:
        return _ChildProcess(self._template.fork(pipe.fileno(), output))

    def close(self) -> None:
        self._template.close()


class _ChildProcess:
    def __init__(self, process: Fork) -> None:
        self._process = process
        self.pid = process.pid

    def terminate(self) -> None:
        self._process.send_signal(signal.SIGTERM)
        self.resume()

    def kill(self) -> None:
        self._process.send_signal(signal.SIGKILL)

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
