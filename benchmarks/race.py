"""Times contestants from outside, each in fresh processes, and checks what they produce."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.harness import JOBS, running_pool, scratch, sized
from cluster.client import Client
from tests.support.pool import TOPOLOGY
from tests.support.waiting import wait_until

PATIENCE = 300
# The last results wait for a batch's or a commit's timer, which says nothing of a rate.
TIMED_SHARE = 0.99


@dataclass(frozen=True)
class Contestant:
    name: str
    start: Callable
    """Gives a context in which it runs, whose value is the ids of the processes that do the work."""
    records: int
    """Enough for a few seconds at its own rate."""
    warm_up: float = 0.0
    """The share of its records that is not timed."""

    @property
    def is_ours(self):
        return self.name.startswith("Topology")


def tallied():
    """The count and the total of what the sinks have seen, or None before the start. See jobs/tally.py."""
    lines = [lines[-1] for it in Path(os.environ["TALLIES"]).iterdir() if (lines := it.read_text().split())]
    return [sum(map(float, each)) for each in zip(*(it.split(",") for it in lines), strict=True)] or None


@dataclass(frozen=True)
class Course:
    """One run's input, and the count and the total of the values that must come out."""

    count: int
    total: float
    settings: dict = field(default_factory=dict)
    """The job's environment variables."""
    progress: Callable = tallied
    outcome: Callable = tallied


class Figures(NamedTuple):
    rate: float
    """Records a second."""
    cpu: float
    """Seconds for a million records."""
    megabytes: float
    """The sum of the processes' peaks."""


@contextmanager
def processes(*commands):
    """What they print is shown if the run fails."""
    log = Path(os.environ["TOPOLOGY_HOME"]).with_name("log")
    with ExitStack() as stack:
        output, pids = stack.enter_context(log.open("a")), []
        for command in commands:
            started = subprocess.Popen(command, cwd=JOBS, stdout=output, stderr=output)
            stack.callback(stack.enter_context(started).kill)
            pids.append(started.pid)
        try:
            yield pids
        except AssertionError as error:
            error.add_note(log.read_text()[-5000:])
            raise


def run_locally(job):
    return processes([*TOPOLOGY, "run", job])


@contextmanager
def submitted(job, workers=1):
    """Only the workers are measured, and not the pool."""

    def pids():
        found = [it["pid"] for view in Client().get("topologies") for it in view["workers"] if it["pid"]]
        return len(found) == workers and found

    # It is not waited for, since the job may begin before `submit` returns.
    with running_pool(workers), processes([*TOPOLOGY, "submit", job]):
        yield wait_until(pids, "the workers")


class Usage:
    """Keeps each process's last reading, since a bounded job exits when it is done."""

    def __init__(self, pids):
        self._processes = list(map(psutil.Process, pids))
        self._readings = {}

    def read(self):
        """Returns CPU seconds, peak megabytes, and whether any process is still running."""
        is_running = False
        for process in self._processes:
            with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
                if peak := Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]:
                    self._readings[process] = sum(process.cpu_times()[:2]), int(peak.split()[0]) * 1024 / 1e6
                    is_running = True
        return *map(sum, zip((0, 0), *self._readings.values(), strict=True)), is_running


class Mark(NamedTuple):
    time: float
    count: float
    cpu: float
    megabytes: float


def await_count(count, course, usage):
    def mark():
        now, (cpu, megabytes, is_running), progress = time.perf_counter(), usage.read(), course.progress()
        if progress and progress[0] >= count:
            return Mark(now, progress[0], cpu, megabytes)
        assert is_running, f"it exited at {progress}, of {course.count:,}"
        return None

    return wait_until(mark, lambda: f"{count:,.0f} results, at {course.progress()}", PATIENCE)


@contextmanager
def stage():
    """A scratch folder, with the settings that every job may read. They end with it."""
    before = dict(os.environ)
    with scratch() as folder:
        (folder / "tallies").mkdir()
        os.environ.update(FOLDER=str(folder), TALLIES=str(folder / "tallies"), GROUP=f"run{folder.name}")
        try:
            yield folder
        finally:
            os.environ.clear()
            os.environ.update(before)


def await_result():
    """For a job that times itself, and writes a line of JSON."""
    file = Path(os.environ["FOLDER"], "result")
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"), "the result", PATIENCE)
    return json.loads(file.read_text())


def measure(contestant, course_for):
    """`course_for(records)` prepares the input."""
    records = sized(contestant.records)
    with stage():
        course = course_for(records)
        os.environ.update(course.settings, RECORDS=str(records))
        with contestant.start() as pids:
            usage = Usage(pids)
            first = await_count(course.count * contestant.warm_up, course, usage)
            last = await_count(course.count * TIMED_SHARE, course, usage)
            end = await_count(course.count, course, usage)
        count, total = course.outcome()
    is_right = count == course.count and math.isclose(total, course.total, rel_tol=1e-11)
    assert is_right, f"{contestant.name} gave {count, total}, not {course.count, course.total}"
    assert first.count < last.count, f"{contestant.name} was too quick to time: raise --size"
    timed = records * (last.count - first.count) / course.count
    rate, cpu = timed / (last.time - first.time), (last.cpu - first.cpu) / timed * 1e6
    print(f"{contestant.name}: {rate:,.0f}/s, {cpu:.2f} µs of CPU, {end.megabytes:.0f} MB", file=sys.stderr)
    return Figures(rate, cpu, end.megabytes)
