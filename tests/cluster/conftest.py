import pytest

from tests.support.pool import write_project
from tests.support.waiting import wait_until

SOURCE = """
import os, time
from pathlib import Path
from spouts import IterableSpout
from topology import BadRecord, BadSetting, Bolt, Config, TopologyBuilder

class Work(Bolt):
    outputs = ["n"]

    def prepare(self, context):
        {prepare}

    def execute(self, tup):
        {execute}
        time.sleep(0.002)
        self.emit([tup.n])

class Store(Bolt):
    def prepare(self, context):
        self.path = Path({folder!r}, context.topology + ".out")

    def execute(self, tup):
        with self.path.open("a") as file:
            file.write(f"{{tup.n}}\\n")

{top}
builder = TopologyBuilder("job", Config(workers={workers}, max_pending=20))
builder.set_spout({spout!r}, IterableSpout(range({count}), outputs=["n"]))
builder.set_bolt("work", Work(), parallelism=2).shuffle_grouping({spout!r})
builder.set_bolt("store", Store()).fields_grouping("work", "n")
job = builder.create_topology()
"""


class Numbers:
    """A project that sends 0, 1, 2... through the bolt "work", and appends them to a file."""

    def __init__(self, folder):
        self._folder = folder

    def write(self, count=10**8, *, workers=1, spout="numbers", prepare="pass", execute="pass", top=""):
        """`prepare`, `execute` and `top` are each a line of Python."""
        parts = {"count": count, "workers": workers, "spout": spout, "folder": str(self._folder)}
        source = SOURCE.format(prepare=prepare, execute=execute, top=top, **parts)
        return write_project(self._folder / "project", source)

    def stored(self, name="job"):
        path = self._folder / f"{name}.out"
        return [int(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def await_more(self, name="job"):
        goal = len(self.stored(name)) + 50
        wait_until(lambda: len(self.stored(name)) >= goal, f"{goal} stored numbers")

    def assert_each_once(self, name="job"):
        """For a job that has drained: nothing is missing up to where it stopped, and nothing came twice."""
        stored = sorted(self.stored(name))
        assert stored
        assert stored == list(range(len(stored)))


@pytest.fixture
def numbers(tmp_path):
    return Numbers(tmp_path)
