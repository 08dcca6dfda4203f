"""Runs a `ColumnBolt`."""

from typing import NoReturn

import numpy as np

from topology.api.columns import ColumnBolt, Errors, Transformed
from topology.api.components import Contents
from topology.api.errors import OUTAGES, BadSetting, EmitError
from topology.api.tuples import DEFAULT_STREAM, row_count
from topology.engine.braids import Braid, unpadded
from topology.engine.emits import Emitted
from topology.engine.executors.base import Executor, Outcome
from topology.engine.table import Ints, Table, ints, select


class ColumnExecutor(Executor):
    _bolt: ColumnBolt

    def turn(self, limit: int, flushing: bool) -> Outcome:
        parcel, transform = self._take(limit, self._bolt.transform)
        untouched = parcel.keep()
        try:
            result: Transformed = transform(parcel.table.rows())
        except Exception as error:
            self.undo(None)
            result = Transformed(parents=[], errors=dict.fromkeys(range(len(parcel)), error))
        parents = _parents_in(result, len(parcel))
        outages = [row for row, error in result.errors.items() if isinstance(error, OUTAGES)]
        executed = min(outages, default=len(parcel) - 1) + 1
        errors = {row: error for row, error in result.errors.items() if row < executed}
        if errors:
            parents = _without(result, parents, errors, executed)
        emits = [self._output(parcel.table, result, parents, errors)] if len(parents) else []
        parcel = untouched() if errors else parcel
        emits = [Emitted(self._bench.buffer.numbered(table), tags) for table, tags in emits if len(tags)]
        return self._conclude([self._first(executed, parcel)], emits, errors)

    def _refuse_stray_emit(self) -> NoReturn:
        self._bench.buffer.refuse_stray("in transform. Return the rows there, as Transformed(columns).")

    def _output(self, source: Table, result: Transformed, parents: Ints, errors: Errors) -> Emitted:
        buffer = self._bench.buffer
        stream = buffer.stream(DEFAULT_STREAM)
        if result.columns is None:
            if isinstance(source.stream, Braid):
                source = unpadded(source, stream)
            every_row = result.parents is None and not errors
            return Emitted((source if every_row else source.take(parents)).on(stream), parents)
        try:
            return Emitted(buffer.table(result.columns, DEFAULT_STREAM, result.contents), parents)
        except EmitError:
            # Some value cannot be sent. Only its own input may fail for that.
            for parent, row in zip(parents.tolist(), zip(*result.columns, strict=True), strict=True):
                try:
                    buffer.copy_row(row, stream)
                except EmitError as error:
                    errors[parent] = error
            parents = _without(result, parents, errors, len(source))
            return Emitted(buffer.table(result.columns, DEFAULT_STREAM, Contents.ANY), parents)


def _parents_in(result: object, inputs: int) -> Ints:
    """A result that does not match its input would lose rows, or leave them unacked for ever."""
    if not isinstance(result, Transformed):
        raise BadSetting(f"its transform returned a {type(result).__name__}. Return Transformed(columns).")
    parents = np.arange(inputs) if result.parents is None else np.asarray(result.parents)
    is_chosen = result.parents is not None and len(parents)
    if is_chosen and (parents.dtype.kind not in "iu" or parents.min() < 0 or parents.max() >= inputs):
        raise BadSetting(f"its transform's parents must be places from 0 to {inputs - 1}, not a mask.")
    if result.columns and (count := row_count(result.columns)) != len(parents):
        raise BadSetting(
            f"its transform gave {count} rows for {len(parents)}. "
            "In parents=, give each output row the place of its input row."
        )
    return ints(parents)


def _without(result: Transformed, parents: Ints, errors: Errors, executed: int) -> Ints:
    """Drops the output of failed and unexecuted rows from `result`, and returns the parents that are left."""
    kept = np.flatnonzero((parents < executed) & ~np.isin(parents, list(errors)))
    if result.columns is not None:
        result.columns = select(result.columns, kept)
    return parents[kept]
