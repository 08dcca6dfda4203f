"""Runs an `Operator`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from topology.api.columns import Errors
from topology.api.components import Contents
from topology.api.errors import OUTAGES, BadRecord
from topology.api.operator import Operator, Sources
from topology.api.tuples import Column, Rows, Stream
from topology.engine.executors.base import Executor, Outcome, Workbench
from topology.engine.executors.calls import UNANCHORED
from topology.engine.failures import Failed
from topology.engine.identity import Identities, children_of
from topology.engine.table import ints
from topology.engine.upstream import salt_of


class OperatorExecutor(Executor):
    _bolt: Operator
    _identities: Identities
    """Of the rows that it is processing."""

    def __init__(self, bolt: Operator, bench: Workbench) -> None:
        super().__init__(bolt, bench)
        self.rejected: list[Failed] = []
        self._errors: Errors = {}
        self._wait: float | None = None

    def emit_columns(self, columns: Sequence[Column], stream: str, contents: Contents) -> None:
        self._bench.buffer.add_columns(columns, np.full(len(columns[0]), UNANCHORED), stream, contents)

    def reject(self, values: Mapping[str, Any], error: Exception, row: int | None) -> None:
        tup = Stream(self._bench.name, "", tuple(values)).tuple_class(*values.values())
        identity = None
        if row is not None:
            # A letter is named after its key, and one row may give several.
            identity = children_of(self._identities, ints([row]), len(self.rejected))
        self.rejected.append(Failed(tup, 0, 0, error, identity))

    def turn(self, limit: int, flushing: bool) -> Outcome:
        parcel, process = self._take(min(self._rows_to_redo or limit, limit), self._process)
        untouched = parcel.keep()
        try:
            self.calls.once(process, parcel.table.rows())
        except OUTAGES as outage:
            # Fewer next time, or a service that fails now and then would never let a large batch through.
            self._rows_to_redo = (len(parcel) + 1) // 2
            self._bench.inbox.put_back(untouched())
            return Outcome(outage=outage)
        except BadRecord as refusal:
            if process == self._process:
                raise
            self._errors = dict.fromkeys(range(len(parcel)), refusal)  # The quarantine's.
        errors, self._errors, self._rows_to_redo = self._errors, {}, 0
        return self._conclude([untouched() if errors else parcel], self._bench.buffer.drain(), errors)

    def advance(self, sources: Sources) -> float | None:
        self.calls.once(self._advance, sources)
        return self._wait

    def _process(self, rows: Rows) -> None:
        assert rows.identities is not None
        self._identities = rows.identities
        self._errors = self._bolt.process(rows, int(rows.identities[0, 0]) ^ salt_of(rows.stream)) or {}

    def _advance(self, sources: Sources) -> None:
        self._wait = self._bolt.advance(sources)
