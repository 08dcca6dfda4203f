"""Starts processes in milliseconds, as forks of a template process that has done their imports.

The template has one thread and runs no user code, so each fork begins as a new process would.
"""

import gc
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

_MOST_DESCRIPTORS = 8
_WAKE_SECONDS = 2.0


class Template:
    """`arguments` make Python do the imports and call `await_fork`. It ends when this process does."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        # -P keeps the working directory, where a user's cluster.py may be, off the path.
        self._command = [sys.executable, "-P", *arguments]
        self._environment = environment
        self._start()

    def fork(self, *descriptors: int) -> Fork:
        """Waits if the imports are not done yet. The fork gets copies of the descriptors."""
        if self._process.poll() is not None:
            self.close()
            self._start()
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours:
            with theirs:
                socket.send_fds(self._requests, [b"."], [theirs.fileno(), *descriptors])
            if not (pid := _hear(ours, self._process)):
                raise OSError("the process that it is forked from has ended")
            return Fork(int(pid), ours.dup(), self._process)

    def close(self) -> None:
        self._requests.close()
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=self._environment,
                start_new_session=True,
            )


class Fork:
    def __init__(self, pid: int, line: socket.socket, template: subprocess.Popen[bytes]) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._line = line
        self._template = template

    def send_signal(self, number: int) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self) -> int:
        """For one thread to call, once. A fork whose template has died counts as killed."""
        with self._line:
            self.returncode = int(_hear(self._line, self._template) or -signal.SIGKILL)
        return self.returncode


def _hear(line: socket.socket, template: subprocess.Popen[bytes]) -> bytes:
    line.settimeout(_WAKE_SECONDS)
    while True:
        with suppress(TimeoutError):
            return line.recv(32)
        template.send_signal(signal.SIGCONT)  # If someone has paused it, it would never answer.


def await_fork() -> list[int]:
    """The template's loop. It returns only in a fork, with the descriptors that were sent for it."""
    gc.freeze()  # Or each fork's collector would write to, and so copy, all that the imports made.
    requests, (bell, bell_pull) = socket.socket(fileno=0), socket.socketpair()
    bell_pull.setblocking(False)
    signal.set_wakeup_fd(bell_pull.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    # systemd sends it to every process of a service, and the forks need this one until they have drained.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    lines: dict[int, socket.socket] = {}
    while True:
        if bell in select.select([requests, bell], [], [])[0]:
            bell.recv(4096)
            _report_ends(lines)
            continue
        _, descriptors, _, _ = socket.recv_fds(requests, 1, _MOST_DESCRIPTORS)
        if not descriptors:
            os._exit(0)
        line = socket.socket(fileno=descriptors.pop(0))
        if not (pid := os.fork()):
            break
        lines[pid] = line
        _tell(line, pid)
        for descriptor in descriptors:
            os.close(descriptor)
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    signal.set_wakeup_fd(-1)
    for each in (bell, bell_pull, line, *lines.values()):
        each.close()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), requests.detach())
    return descriptors


def _report_ends(lines: dict[int, socket.socket]) -> None:
    while lines and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        with lines.pop(ended[0]) as line:
            _tell(line, os.waitstatus_to_exitcode(ended[1]))


def _tell(line: socket.socket, number: int) -> None:
    with suppress(OSError):  # Whoever asked has gone.
        line.send(b"%d" % number)
