"""The fast path for steps with no side effects: whole columns in, whole columns out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from topology.api import caught
from topology.api.components import Bolt, Contents
from topology.api.errors import HALTS
from topology.api.tuples import Column, Rows

if TYPE_CHECKING:
    from numpy.typing import NDArray

Errors = dict[int, Exception]


@dataclass(slots=True)
class Transformed:
    """What came of some rows, for the default stream."""

    columns: Sequence[Column] | None = None
    """The output, one list per field. None passes on the input rows that `parents` names."""
    parents: Sequence[int] | NDArray[Any] | None = None
    """For each output row, the input row that it came from, in order. None is one for one."""
    errors: Errors = field(default_factory=dict)
    """Why input rows failed. Their output is dropped, so a placeholder may stand in for it.

    From an outage on, all rows are tried again later.
    """
    contents: Contents = Contents.ANY


class ColumnBolt(Bolt):
    """The base of `Filter`, `Map` and the parsers. Tuples are still tracked and failed one by one."""

    thread_bound = False
    reads_only_tuples = False
    """Whether `transform` uses nothing but `rows.tuples`, which may then be of several streams."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "transform" in vars(cls):  # What its base's `transform` reads says nothing of this one.
            cls.reads_only_tuples = vars(cls).get("reads_only_tuples", False)

    def transform(self, rows: Rows) -> Transformed:
        """Reports a bad row in `errors`. An exception fails all the rows."""
        raise NotImplementedError


def apply_each[Item](
    function: Callable[[Item], Any], items: Sequence[Item], placeholder: Any = None
) -> tuple[list[Any], Errors]:
    """Calls `function` once per item, at the speed of `map`, and keeps each exception with its item.

    `placeholder` stands in for the result of a call that raised, and of those skipped after an outage.
    """
    results: list[Any] = []
    errors: Errors = {}
    calls = map(function, items)
    while len(results) < len(items):
        try:
            results.extend(calls)
            if len(results) < len(items):
                raise RuntimeError("the function raised StopIteration")
        except Exception as error:
            errors[len(results)] = error
            caught.note(error)
            halt = isinstance(error, HALTS)
            results += [placeholder] * (len(items) - len(results) if halt else 1)
    return results, errors
