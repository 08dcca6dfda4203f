"""Keeps some tuples and drops the rest."""

import inspect
from collections.abc import Callable, Sequence

import numpy as np

from bolts.functions import require_function
from topology.api.columns import ColumnBolt, Transformed, apply_each
from topology.api.components import Outputs, shared_fields
from topology.api.errors import EmitError
from topology.api.tuples import Rows, Stream, Tuple


class Filter(ColumnBolt):
    """Passes on, unchanged, each tuple for which `fn(tup)` is true. The others are acked."""

    reads_only_tuples = True

    def __init__(self, fn: Callable[[Tuple], object]) -> None:
        require_function("Filter", fn)
        self.fn = fn

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        return shared_fields(inputs)

    def transform(self, rows: Rows) -> Transformed:
        verdicts, errors = apply_each(self.fn, rows.tuples, False)
        try:
            flags = bytearray(verdicts)  # Takes bools, and refuses whatever else would need a closer look.
        except TypeError, ValueError:
            verdicts, undecided = apply_each(_truth, verdicts, False)
            flags, errors = bytearray(verdicts), errors | undecided
        return Transformed(parents=(np.frombuffer(flags, np.uint8) > 0).nonzero()[0], errors=errors)


def _truth(verdict: object) -> bool:
    if inspect.iscoroutine(verdict):
        verdict.close()
        raise EmitError("the function returned a coroutine. To await it, write a Bolt with an async execute.")
    return bool(verdict)
