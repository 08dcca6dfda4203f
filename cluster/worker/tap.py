"""Samples what components emit, for `topology tap`."""

from collections import deque
from collections.abc import Collection

from cluster.wire.control import Sample
from cluster.wire.display import displayable
from topology.engine.table import Table

_ROWS_PER_REPORT = 25
_BYTES_PER_REPORT = 1 << 20


class Tap:
    def __init__(self, topology: str) -> None:
        self.components: Collection[str] = ()
        self._topology = topology
        self._samples: deque[Sample] = deque()

    def observe(self, table: Table) -> None:
        if table.stream.source in self.components:
            room = min(_ROWS_PER_REPORT, _BYTES_PER_REPORT // table.row_bytes + 1) - len(self._samples)
            for tup in table.take(slice(max(room, 0))).rows():
                self._samples.append(
                    Sample(self._topology, tup._source, tup._stream, displayable(tup._asdict()))
                )

    def drain(self) -> list[Sample]:
        return [self._samples.popleft() for _ in range(len(self._samples))]
