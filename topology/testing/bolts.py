"""Runs one bolt over some rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from topology.api.builder import TopologyBuilder
from topology.api.components import Bolt, Spout
from topology.api.config import Config
from topology.api.context import Context
from topology.api.reports import DeadLetter
from topology.api.tuples import DEFAULT_STREAM
from topology.testing.simulation import Simulation


@dataclass(frozen=True)
class BoltResult[B: Bolt]:
    streams: dict[str, list[tuple[Any, ...]]]
    dead_letters: list[DeadLetter]
    """Each one's `position` is its row's index, as text."""
    bolt: B
    """The copy that ran."""

    @property
    def emitted(self) -> list[tuple[Any, ...]]:
        return self.streams.get(DEFAULT_STREAM, [])


class _Rows(Spout):
    def __init__(self, rows: list[Mapping[str, Any]]) -> None:
        self.outputs = list(rows[0])
        # A closure is not copied with the component, and the engine copies what it must.
        self._rows: Callable[[], list[Mapping[str, Any]]] = lambda: rows

    def open(self, context: Context) -> None:
        for index, row in enumerate(self._rows()):
            self.emit(row, id=index)

    def next_tuple(self) -> None:
        self.finish()


def run_bolt[B: Bolt](
    bolt: B, rows: Iterable[Mapping[str, Any]], config: Config | None = None
) -> BoltResult[B]:
    """Feeds it `rows`, dicts with the same keys. Ticks, retries and timeouts run on a fake clock."""
    rows = list(rows)
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise TypeError('run_bolt takes one or more dicts of fields, as in [{"sentence": "to be"}].')
    name = type(bolt).__name__
    builder = TopologyBuilder("test", config)
    builder.set_spout("input", _Rows(rows))
    builder.set_bolt(name, bolt).shuffle_grouping("input")
    topology = builder.create_topology()
    with Simulation(topology) as simulation:
        simulation.run()
        streams = {stream: simulation.emitted(name, stream) for stream in topology.nodes[name].streams}
        return BoltResult(streams, simulation.dead_letters, simulation.component(name))
