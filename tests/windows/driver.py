"""Calls an operator as the engine would, but step by step, with the clocks and the lanes in the test's hands.

The task is a stand-in. The memory is the engine's own, so a restart has only what was marked as changed.
"""

from collections import defaultdict
from copy import deepcopy
from datetime import datetime
from types import SimpleNamespace

from topology.api.operator import Sources
from topology.api.tuples import Rows, Stream
from topology.engine import codec
from topology.engine.keeping.memory import TaskMemory

NOW = 1_800_000_000


class Driver:
    def __init__(self, bolt, fields=("k", "ts", "v"), *, lanes=(0,), task=(0, 1), **more_inputs):
        inputs = {"in": fields} if fields else more_inputs
        self.streams = {source: Stream(source, "default", tuple(it)) for source, it in inputs.items()}
        self.wall, self.clock = float(NOW), 0.0
        self.emits, self.letters = defaultdict(list), []
        self.heard = dict.fromkeys(lanes, 0.0)
        self.context = SimpleNamespace(
            inputs=tuple(self.streams.values()), time=lambda: self.wall, clock=lambda: self.clock
        )
        self.context.task_index, self.context.task_count = task
        self.context.key_width = int(task[1] > 1)
        self.outputs = bolt.declare_outputs(self.context.inputs)
        self._declared, self._pages = bolt, {}
        self._start([])

    @property
    def rows(self):
        """The default stream, with times as seconds."""
        return [
            tuple(it.timestamp() if isinstance(it, datetime) else it for it in row)
            for row in self.emits["default"]
        ]

    @property
    def reasons(self):
        return [str(error) for _, error in self.letters]

    def feed(self, *rows, lane=0, source="in"):
        columns = [list(column) for column in zip(*rows, strict=True)]
        errors = self.bolt.process(Rows(self.streams[source], columns), lane)
        self.letters += [(rows[at], errors[at]) for at in sorted(errors)]
        self.heard[lane] = self.clock
        self.bolt.flush()
        return self.advance()

    def wait(self, seconds, step=0.25):
        for _ in range(round(seconds / step)):
            self.wall += step
            self.clock += step
            self.advance()
        return self

    def advance(self, ended=False):
        quiet = {lane: self.clock - at for lane, at in self.heard.items()}
        self.again = self.bolt.advance(Sources(quiet, ended))
        return self

    def end(self):
        return self.advance(ended=True)

    def checkpoint(self):
        """Returns how many bytes it wrote."""
        changes = {number: body for (_, number), body in self.bolt.memory.changes().items()}
        self._pages = {number: body for number, body in (self._pages | changes).items() if body is not None}
        return sum(len(body or b"") for body in changes.values())

    def restart(self, bolt=None, other_notes=()):
        self.checkpoint()
        self._declared = bolt or self._declared
        self.heard = dict.fromkeys(self.heard, self.clock)
        return self._start(codec.unpack(codec.pack([self.bolt.memory.note, *other_notes])))

    def emit_columns(self, columns, stream, contents):
        self.emits[stream] += zip(*map(codec.copy_as_sent, columns), strict=True)

    def emit(self, values, stream, **_):
        self.emits[stream].append(tuple(values))

    def reject(self, values, error, row):
        self.letters.append((codec.copy_as_sent([values])[0], error))

    def _start(self, notes):
        self.bolt = deepcopy(self._declared)
        self.bolt._topology_task = self
        self.bolt.memory = TaskMemory(self._pages, None, self.wall)
        self.bolt.memory.earlier_notes = notes
        self.bolt.prepare(self.context)
        return self.advance()
