import os
import subprocess

import psutil
import pytest

from cluster.client import DEFAULT_PORT, Client
from tests.support.pool import TOPOLOGY, Pool, processes_of
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until


class Machine:
    """A namespace with a TOPOLOGY_HOME of its own, running `topology worker`."""

    def __init__(self, namespace, home, arguments, env, command=TOPOLOGY):
        self.namespace, self.home = namespace, home
        self._output = home.with_suffix(".out")
        with namespace.entered(), self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*command, "worker", *map(str, arguments)],
                stdout=output,
                stderr=subprocess.STDOUT,
                env=os.environ | {"TOPOLOGY_HOME": str(home)} | env,
            )

    @property
    def output(self):
        return self._output.read_text()

    def await_output(self, text):
        wait_until(lambda: text in self.output, lambda: f"{text!r} in:\n{self.output}")
        return self

    def joined(self):
        return self.await_output("joined the pool")

    def refusal(self):
        assert self.process.wait(60) != 0
        assert "Traceback" not in self.output
        return self.output

    def workers(self):
        return psutil.Process(self.process.pid).children()


class Site:
    """A pool's machine and those that join it. The test itself runs on the pool's."""

    def __init__(self, network, head, folder, start_pool):
        self.network, self.head = network, head
        self.machines = []
        self._folder, self._start_pool = folder, start_pool

    def start_pool(self, state, slots=0, listen=None, env=None):
        options = ["--host", listen or self.head.address, "--port", DEFAULT_PORT]
        self.pool = self._start_pool(slots, *options, *(["--state", state] if state else []), env=env)
        return self.pool

    def add_machine(self, *arguments, slots=1, env=(), **how):
        home = self._folder / f"machine-{len(self.machines)}"
        arguments = ["--pool", f"https://{self.head.address}", "--workers", slots, *arguments]
        env = {"TOPOLOGY_TOKEN": Client().token} | dict(env)
        self.machines.append(Machine(self.network.add_host(), home, arguments, env, **how))
        return self.machines[-1]

    def machine_of(self, worker):
        return next(it for it in self.machines if worker in processes_of(it.home))


@pytest.fixture
def head(network):
    namespace = network.add_host()
    with namespace.entered():
        yield namespace


@pytest.fixture
def database(head):
    """PostgreSQL on the pool's machine, where the others can reach it."""
    with Postgres(head.address) as postgres:
        yield postgres


@pytest.fixture
def site(network, head, tmp_path, start_pool):
    yield (site := Site(network, head, tmp_path, start_pool))
    for machine in site.machines:
        Pool(machine.home).destroy()
        machine.process.wait()
