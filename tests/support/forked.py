"""Runs the command line in forks of a template, since its imports would take most of the tests' time.

Each is a real process, with the environment, folder and network of the moment.
"""

import atexit
import ctypes
import json
import os
import signal
import sys
import tempfile
import threading
import time
from functools import cache
from importlib import import_module
from pathlib import Path

from cluster.wire.forks import Template, await_fork

_ROOT = str(Path(__file__).parents[2])
_NETWORK = "/proc/thread-self/ns/net"
_PR_SET_PDEATHSIG = 1
_PACKAGES = ("bolts", "spouts")
_MODULES = (
    "anyio._backends._asyncio",
    "cluster.cli.app",
    "cluster.pool.own_host",
    "cluster.project.loading",
    "cluster.web.rule_routes",
    "cluster.web.serve",
    "pathspec",
    "uvicorn.protocols.http.h11_impl",
)

started = []


@cache
def _template():
    environment = {name: it for name, it in os.environ.items() if not name.startswith("TOPOLOGY_")}
    program = f"import sys; sys.path.append({_ROOT!r}); from {__name__} import _serve; _serve()"
    atexit.register((template := Template(["-c", program], environment)).close)
    return template


class Forked:
    """Used like the `Popen` of `python -m topology`. Its output goes to the open files."""

    def __init__(self, arguments, stdout, stderr, env, cwd=None):
        self.env = env
        with tempfile.TemporaryFile("w+") as request, open(_NETWORK, "rb") as network:
            json.dump([arguments, env, os.path.abspath(cwd or ".")], request)
            request.seek(0)
            self._fork = _template().fork(*(it.fileno() for it in (request, network, stdout, stderr)))
        self.pid, self.send_signal = self._fork.pid, self._fork.send_signal
        self._waiter = threading.Thread(target=self._fork.wait, daemon=True)
        self._waiter.start()
        started[:] = [*(it for it in started if it.poll() is None), self]

    @property
    def returncode(self):
        return self._fork.returncode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._waiter.join(timeout)
        assert self.poll() is not None, f"the process has not ended after {timeout} s"
        return self.poll()

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _serve():
    atexit.register(_skip_teardown, codes := [])
    for name in _MODULES:
        import_module(name)
    for package in map(import_module, _PACKAGES):
        for name in package.__all__:
            getattr(package, name)
    request, network, stdout, stderr = await_fork()
    # In a session of its own, a pool would outlive a test run that is killed.
    (libc := ctypes.CDLL(None)).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    with open(request) as file:
        arguments, env, cwd = json.load(file)
    if not os.path.samestat(os.fstat(network), os.stat(_NETWORK)):
        assert libc.setns(network, 0) == 0
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    for descriptor in (network, stdout, stderr):
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = ["topology", *arguments]
    try:
        import_module("topology.__main__").main()
    except SystemExit as exit:
        codes.append(1 if isinstance(exit.code, str) else exit.code or 0)
        raise


def _skip_teardown(codes):
    """The last of the exit handlers. Taking every module apart would cost more than most verbs."""
    if codes:
        sys.stdout.flush()
        os._exit(*codes)
