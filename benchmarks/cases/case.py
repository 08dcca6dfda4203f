"""What a case is, and the inputs that cases share."""

import os
import random
import time
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import msgspec

from bolts import Map
from topology import Bolt

running = SimpleNamespace(server=None, began=None)


def path(name):
    """In this run's scratch folder."""
    return Path(os.environ["FOLDER"], name)


def serving(make_server, address_of):
    """The address goes into the variable SERVER, for the loop and the job. `prepare` uses `running`."""

    @contextmanager
    def server():
        with make_server() as running.server:
            os.environ["SERVER"] = address_of(running.server)
            yield

    return server


def begin():
    """Starts the loop's clocks. A sink's loop calls it again once connected, which is when ours start."""
    running.began = time.perf_counter(), time.process_time()


def place():
    """A name for this run's topic, queue or table."""
    return os.environ["GROUP"]


def numbered(keys):
    """Makes inputs of the fields `key` and `n`."""
    return lambda records: [cycle(keys()), iter(range(records))]


def even_keys(count=1000):
    return [f"key-{n}" for n in range(count)]


def skewed_keys():
    """The first of 1,000 keys has 61% of the tuples."""
    return random.Random(0).choices(even_keys(), [1 / n**2 for n in range(1, 1001)], k=50_000)


def payloads(make, distinct=1000):
    """Makes inputs of the field `value`."""
    return lambda records: [islice(cycle(map(make, range(distinct))), records)]


EVENLY_KEYED = numbered(even_keys)


class Step(NamedTuple):
    bolt: Bolt
    tasks: int = 1
    grouping: str = "shuffle"
    arguments: tuple = ()
    streams: tuple = ("default",)


@dataclass(frozen=True)
class Case:
    """Its steps follow a spout that emits in bulk, and lead to a sink that tallies the field `n`."""

    name: str
    records: int
    steps: Callable[[], Sequence[Step]]
    loop: Callable
    """Takes the input's rows, and yields the values of `n` that should come out."""
    fields: Sequence[str] = ("key", "n")
    columns: Callable = EVENLY_KEYED
    """Given a number of records, makes an iterator for each field. The last ends after so many."""
    spout: Callable | None = None
    """Given a function that makes the rows, makes a spout in place of the bulk one."""
    prepare: Callable | None = None
    """Given the rows, makes the files, tables or queues that one run uses."""
    server: Callable | None = None
    """Gives a context in which the case's server runs. See `serving`."""
    stored: Callable | None = None
    """If the last step is a sink: reads back the values of `n`."""
    counts_keys: bool = False
    """The last step emits `key` and `count` at its own pace. The loop yields the final counts' squares."""

    def rows(self, records):
        return zip(*self.columns(records), strict=False)


def each_n(rows):
    return (n for _, n in rows)


def batches(rows, size=1000):
    while batch := list(islice(rows, size)):
        yield batch


def as_json(key, n):
    return msgspec.json.encode({"key": key, "n": n})


def n_in(payloads):
    return (msgspec.json.decode(payload)["n"] for payload in payloads)


def digits(rows):
    return [b"%d" % n for n in each_n(rows)]


def read_digits():
    return [Step(Map(lambda t: [int(t.value)], ["n"]))]
