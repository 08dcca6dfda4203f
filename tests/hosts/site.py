"""A pool and the machines that join it, each in a network namespace."""

import psutil

from cluster.client import DEFAULT_PORT, Client
from tests.support.pool import Background, Pool, processes_of, workers_of
from topology.store.home import home

JOINED = "joined the pool"


class Machine(Background):
    """Runs `topology worker`, with a TOPOLOGY_HOME of its own."""

    def __init__(self, namespace, home, arguments, env, prefix):
        self.namespace, self.home = namespace, home
        env = {"TOPOLOGY_HOME": str(home)} | env
        with namespace.entered():
            super().__init__(home.with_suffix(".out"), "worker", *arguments, env=env, prefix=prefix)

    def refusal(self):
        assert self.process.wait(60) != 0
        assert "Traceback" not in self.output
        return self.output

    def workers(self):
        return workers_of(psutil.Process(self.process.pid))


class Site:
    """Use it from inside `head`, which is the coordinator's machine."""

    def __init__(self, network, head):
        self.network, self.head = network, head
        self.machines = []
        self.pool = None

    def start_pool(self, state, slots=0, listen=None, env=None):
        options = ["--workers", slots, "--host", listen or self.head.address, "--port", DEFAULT_PORT]
        self.pool = Pool(home(), *options, *(["--state", state] if state else []), env=env)
        return self.pool.start()

    def add_machine(self, *arguments, slots=1, env=(), prefix=()):
        own_home = home().with_name(f"machine-{len(self.machines)}")
        arguments = ["--pool", f"https://{self.head.address}", "--workers", slots, *arguments]
        env = {"TOPOLOGY_TOKEN": Client().token} | dict(env)
        self.machines.append(Machine(self.network.add_host(), own_home, arguments, env, prefix))
        return self.machines[-1]

    def join(self, count, slots=1):
        for machine in [self.add_machine(slots=slots) for _ in range(count)]:
            machine.await_output(JOINED)

    def machine_of(self, worker):
        return next(it for it in self.machines if worker in processes_of(it.home))

    def close(self):
        for machine in self.machines:
            Pool(machine.home).destroy()
            machine.process.wait()
        if self.pool:
            self.pool.destroy()
