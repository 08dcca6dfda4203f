"""Keeps some tuples and drops the rest."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bolts.functions import require_function
from topology.api.columns import ColumnBolt, Transformed, apply_each
from topology.api.components import Outputs, shared_fields
from topology.api.errors import EmitError
from topology.api.tuples import Rows, Stream, Tuple


class Filter(ColumnBolt):
    """Passes on, unchanged, each tuple for which `fn(tup)` is true. The others are acked."""

    def __init__(self, fn: Callable[[Tuple], object]) -> None:
        require_function("Filter", fn)
        self.fn = fn

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        return shared_fields(inputs)

    def transform(self, rows: Rows) -> Transformed:
        verdicts, errors = apply_each(self.fn, rows.tuples, False)
        if set(map(type, verdicts)) != {bool}:
            verdicts, undecided = apply_each(_truth, verdicts, False)
            errors |= undecided
        passed: Any = np.frombuffer(bytes(verdicts), bool).nonzero()[0]
        return Transformed(parents=passed, errors=errors)


def _truth(verdict: object) -> bool:
    if inspect.iscoroutine(verdict):
        verdict.close()
        raise EmitError("the function returned a coroutine. To await it, write a Bolt with an async execute.")
    return bool(verdict)
