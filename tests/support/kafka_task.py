"""A stand-in for the engine, with which a test decides each of a spout's reads, acks and commits."""

import copy
import json
import logging
import re
import time
from collections import namedtuple
from pathlib import Path

import numpy as np

from tests.support.waiting import wait_until
from topology import Config, Context, Guarantee, Unavailable

Record = namedtuple("Record", "value key topic partition offset id lane number")
CLOCK_SPEED = 10


class SavedPositions:
    def __init__(self):
        self.values = {}
        self.error = None

    def load(self):
        return dict(self.values)

    def save(self, positions):
        if self.error:
            raise self.error
        self.values.update(json.loads(json.dumps(positions)))


class Task:
    """Tasks that share `positions` are one job. The clock runs fast, so that surveys are frequent."""

    def __init__(self, spout, positions, index=0, count=1, dry_run=False, wanted=1000, **config):
        self.spout = copy.deepcopy(spout)
        self.spout._topology_task = self
        self.wanted = wanted
        self.records = []
        self.outage = None
        self.gauges = {}
        self.context = Context(
            topology="job",
            component="source",
            task_id=index,
            task_index=index,
            task_count=count,
            config=Config(**config),
            inputs=(),
            dry_run=dry_run,
            launch_directory=Path.cwd(),
            positions=positions,
            journal=None,
            log=logging.getLogger("job.source"),
            clock=lambda: time.monotonic() * CLOCK_SPEED,
            wake=lambda: None,
            task_ids={"source": range(count)},
            gauges=self.gauges,
        )

    def open(self, until=None):
        """Tries again after an outage, as the engine does, but not after one that matches `until`."""

        def has_ended():
            self._attempt(lambda: self.spout.open(self.context))
            return self.outage is None or (until and re.search(until, self.outage))

        wait_until(has_ended, lambda: f"more than {self.outage}")

    def await_outage(self, text):
        self.run_until(lambda: text in (self.outage or ""))

    def emit_columns(self, columns, ids, stream, contents):
        assert 0 < len(ids) <= self.wanted
        lanes, indexes, numbers = self.spout.locate_many(ids)
        located = [lanes[index] for index in indexes], numbers.tolist()
        self.records += map(Record._make, zip(*columns, ids, *located, strict=True))

    @property
    def offsets(self):
        return [record.offset for record in self.records]

    @property
    def values(self):
        return [record.value for record in self.records]

    def run_until(self, condition, read=True):
        def step():
            self._attempt(self.spout.tick)
            if read:
                self.spout.next_tuple()
            return condition()

        return wait_until(step, lambda: f"more than {self.offsets[-20:]}, {self.gauges}, {self.outage}")

    def read(self, total):
        """Reads until the task has emitted `total` records in all, and returns their offsets."""
        self.run_until(lambda: len(self.records) >= total)
        return self.offsets

    def ack(self, *offsets):
        self.ack_records([record for offset in offsets for record in self.records if record.offset == offset])

    def ack_records(self, records):
        self.spout.ack_many(np.array([record.id for record in records], np.int64))
        if self.context.config.guarantee is Guarantee.AT_MOST_ONCE:
            self.spout.commit()
        else:
            self._attempt(self.spout.commit)  # It may report an earlier one's failure. Ticks try again.

    def _attempt(self, call):
        try:
            call()
            self.outage = None
        except Unavailable as outage:
            self.outage = str(outage)
