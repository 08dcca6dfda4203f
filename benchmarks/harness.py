"""What the benchmarks share: options, scratch homes, pools, peers' environments and tables."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from argparse import Namespace
from contextlib import contextmanager
from pathlib import Path

from cluster.cli.text import table
from tests.support.pool import Pool

JOBS = Path(__file__).with_name("jobs")
CACHE = Path(__file__).parents[1] / ".cache"

options = Namespace(rounds=None, size=1.0, only="")
"""The command line's. They are set before any benchmark is imported."""


def round_count(default):
    return options.rounds or default


def sized(amount):
    return max(1, round(amount * options.size))


def is_chosen(name):
    return re.search(options.only, name, re.IGNORECASE)


@contextmanager
def scratch():
    """A new folder, with TOPOLOGY_HOME in it."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("TOPOLOGY_POOL", None)
        os.environ["TOPOLOGY_HOME"] = str(Path(folder, "home"))
        yield Path(folder)


@contextmanager
def running_pool(slots):
    pool = Pool(Path(os.environ["TOPOLOGY_HOME"]), "--workers", slots, "--port", 0)
    try:
        yield pool.start()
    finally:
        pool.destroy()


def peer_python(name, *requirements, base=sys.executable):
    """The interpreter of an environment that holds only this peer."""
    folder = CACHE / "peers" / name
    if not (folder / "installed").exists():
        subprocess.run([base, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *requirements], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def spread(values, form):
    if len(values) == 1:
        return f"{values[0]:{form}}"
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def show(title, headers, rows):
    print(f"\n{title}\n\n{table(headers, rows)}", flush=True)
