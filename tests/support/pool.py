"""A real pool, driven through the command line as a user would."""

import json
import os
import subprocess
import sys
import textwrap

import psutil
import pytest

from cluster.client import Client
from tests.support.waiting import wait_until

TOPOLOGY = [sys.executable, "-m", "topology"]


def cli(*arguments, check=True, cwd=None, env=None, timeout=240):
    """Returns the finished process, with its output as text."""
    done = subprocess.run(
        [*TOPOLOGY, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | (env or {}),
        timeout=timeout,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def refusal(*arguments, **options):
    """The one message with which the command fails."""
    done = cli(*arguments, check=False, **options)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr


class Background:
    """A verb that keeps running. Its output goes to a file."""

    def __init__(self, output, *arguments, env=None, prefix=()):
        self._output = output
        with output.open("w") as file:
            self.process = subprocess.Popen(
                [*prefix, *TOPOLOGY, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                env=os.environ | (env or {}),
            )

    @property
    def output(self):
        return self._output.read_text()

    def await_output(self, text):
        wait_until(lambda: self.process.poll() is not None or text in self.output, lambda: self.output)
        assert text in self.output, self.output


@pytest.fixture
def background(tmp_path):
    """`background(*arguments)` starts a verb, and kills it after the test."""
    started = []

    def start(*arguments, **options):
        started.append(Background(tmp_path / f"background-{len(started)}.out", *arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()


def write_project(folder, source, name="job.py"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(textwrap.dedent(source))
    return folder / name


def processes_of(home):
    """Every live process that was started with this TOPOLOGY_HOME, orphans too."""
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        is_ours = (process.info["environ"] or {}).get("TOPOLOGY_HOME") == str(home)
        if is_ours and process.pid != os.getpid() and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found


class Pool:
    """Lives in the test's TOPOLOGY_HOME."""

    def __init__(self, home, *arguments, env=None):
        self.home = home
        self.process = None
        self._arguments = arguments
        self._env = env or {}
        self._output = home.with_name(f"{home.name}-pool.out")

    @property
    def output(self):
        return self._output.read_text()

    def start(self):
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*TOPOLOGY, "pool", *map(str, self._arguments)],
                stdout=output,
                stderr=subprocess.STDOUT,
                env=os.environ | {"TOPOLOGY_HOME": str(self.home)} | self._env,
            )
        wait_until(lambda: "is ready" in self.output or self.process.poll() is not None, lambda: self.output)
        assert self.process.poll() is None, self.output
        return self

    def status(self, name):
        """As `status --json`, without starting a process."""
        return Client().get("topologies", name)

    def await_status(self, name, condition, patience=60):
        def check():
            status = self.status(name)
            return condition(status) and status

        return wait_until(check, lambda: json.dumps(self.status(name), indent=1), patience)

    def worker_with(self, name, task):
        """The worker that runs a task such as "store[0]", once it has a process."""

        def find():
            workers = self.status(name)["workers"]
            return next((it for it in workers if task in it["tasks"] and it["pid"]), None)

        return wait_until(find, f"a worker with {task}")

    def dead_letters(self, name):
        return json.loads(cli("dead-letters", name, "--json").stdout)

    def destroy(self):
        while processes := processes_of(self.home):
            for process in processes:
                try:
                    process.kill()
                except psutil.NoSuchProcess:
                    continue
        if self.process:
            self.process.wait()


@pytest.fixture
def start_pool(topology_home):
    """`start_pool(slots, *more_arguments, env=)`. Whatever the pool leaves running is killed afterwards."""
    pools = []

    def start(slots=2, *arguments, env=None):
        port = () if "--port" in arguments else ("--port", 0)
        pools.append(Pool(topology_home, "--workers", slots, *port, *arguments, env=env))
        return pools[-1].start()

    yield start
    for pool in pools:
        pool.destroy()


@pytest.fixture
def pool(start_pool):
    return start_pool()
