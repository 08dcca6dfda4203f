"""A real pool, driven through the command line as a user would."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap

import psutil
import pytest

from cluster.client import Client
from tests.support import forked
from tests.support.servers import is_under_test
from tests.support.waiting import wait_until

TOPOLOGY = [sys.executable, "-m", "topology"]
# Asked more often, the pool would take the processor from the workers that are awaited.
_STATUS_PAUSE = 0.06


def launch(arguments, stdout, stderr, env=None, cwd=None, prefix=(), fresh=False):
    """A `fresh` process starts Python anew. That is for tests of imports, and the benchmarks always do."""
    arguments, env = list(map(str, arguments)), os.environ | (env or {})
    if is_under_test() and sys.platform == "linux" and not (fresh or prefix):
        return forked.Forked(arguments, stdout, stderr, env, cwd)
    command = [*prefix, *TOPOLOGY, *arguments]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=env, cwd=cwd)


def cli(*arguments, check=True, timeout=240, **options):
    """Returns the finished process, with its output as text. It takes the options of `launch`."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = launch(arguments, stdout, stderr, **options)
        try:
            code = process.wait(timeout)
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        done = subprocess.CompletedProcess(arguments, code, stdout.read(), stderr.read())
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

    def __init__(self, output, *arguments, **options):
        self._output = output
        with output.open("w") as file:
            self.process = launch(arguments, file, file, **options)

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


def host_of(worker):
    """Between the two is the template that workers are forked from."""
    return worker.parent().parent()


def workers_of(host):
    return [worker for template in host.children() for worker in template.children()]


def write_project(folder, source, name="job.py"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(textwrap.dedent(source))
    return folder / name


def processes_of(home):
    """Every live process that was started with this TOPOLOGY_HOME, orphans too."""
    # The system shows the environment that a fork's template began with.
    found, forks = [], {it.pid: it.env for it in forked.started if it.poll() is None}
    for process in psutil.process_iter(["environ", "status"]):
        is_ours = (forks.get(process.pid) or process.info["environ"] or {}).get("TOPOLOGY_HOME") == str(home)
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
            env = {"TOPOLOGY_HOME": str(self.home)} | self._env
            self.process = launch(["pool", *self._arguments], output, output, env)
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

        return wait_until(check, lambda: json.dumps(self.status(name), indent=1), patience, _STATUS_PAUSE)

    def worker_with(self, name, task):
        """The worker that runs a task such as "store[0]", once it has a process."""

        def find():
            workers = self.status(name)["workers"]
            return next((it for it in workers if task in it["tasks"] and it["pid"]), None)

        return wait_until(find, f"a worker with {task}", pause=_STATUS_PAUSE)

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
