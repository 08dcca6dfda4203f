"""Pairs the tuples of two streams that share a key and a window."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

from bolts.windows.core import Fired
from bolts.windows.declaring import Fields, distinct, field_names
from bolts.windows.holding import Held, Holding
from bolts.windows.shapes import Hopping, Session, Shape
from bolts.windows.windowing import Timing
from topology.api.components import Outputs
from topology.api.errors import BadRecord, GraphError, suggest
from topology.api.tuples import Rows, Stream

MAX_PAIRS = 1_000_000
"""For one key in one window."""

Side = str | tuple[str, str]
"""A component, or a component and one of its streams."""


class Join(Holding):
    """Emits the key, the window's bounds, and the other fields of the left tuple and then of the right.

    A field that both have is named after its source, as in `orders_time`. A key with a NULL matches nothing.
    """

    def __init__(
        self,
        shape: Shape,
        *,
        left: Side,
        right: Side,
        on: Fields,
        how: Literal["inner", "left"] = "inner",
        right_on: Fields = None,
        right_time: str | None = None,
        **timing: Unpack[Timing],
    ) -> None:
        super().__init__(shape, key=field_names("on", on), **timing)
        self.left, self.right, self.how = left, right, how
        self.right_key = field_names("right_on", right_on) or self.key
        self.right_time = right_time or self.time
        if not isinstance(shape, Hopping | Session):
            raise GraphError(f"Join takes a Tumbling, Hopping or Session window, not {shape}.")
        if how not in ("inner", "left"):
            raise GraphError(f'how is "inner" or "left", not {how!r}. For a right join, swap the sides.')
        if not self.key or len(self.right_key) != len(self.key):
            raise GraphError("Join needs a field in on, and as many in right_on if that is given.")
        if right_time and not self.time:
            raise GraphError("right_time needs time, the field for the left side.")

    def key_fields(self, stream: Stream) -> Sequence[str]:
        return self.right_key if _is(self.right, stream) else self.key

    def _time_field(self, stream: Stream) -> str | None:
        return self.right_time if _is(self.right, stream) else self.time

    def _declare(self, inputs: Sequence[Stream]) -> Outputs:
        left, right = sides = self._sides(inputs)
        rests = [[stream.fields[at] for at in self._rest(stream)] for stream in sides]
        taken = {*self._heading(), *set(rests[0]).intersection(rests[1])}
        prefixes = (left.name, right.name) if left.source == right.source else (left.source, right.source)
        names = [
            f"{prefix}_{name}" if name in taken else name
            for prefix, rest in zip(prefixes, rests, strict=True)
            for name in rest
        ]
        return distinct([*self._heading(), *names])

    def _late_fields(self, inputs: Sequence[Stream]) -> Sequence[str]:
        return ["source", "values"]

    def _late_columns(self, rows: Rows, late: list[int]) -> list[list[Any]]:
        return [[rows.stream.source] * len(late), [rows[row]._asdict() for row in late]]

    def _deliver(self, fired: Fired) -> None:
        left, right = self._sides(self._context.inputs)
        origin = self._context.inputs.index(left)
        left_rest, right_rest = ([at + 2 for at in self._rest(stream)] for stream in (left, right))
        unmatched = [[None] * (len(right.fields) + 2)] if self.how == "left" else []
        headings = zip(*self._heading_columns(fired), strict=True)
        triples: list[tuple[Sequence[Any], Held, Held]] = []
        for key, heading, contents in zip(fired.keys, headings, self._contents(fired), strict=True):
            lefts = [held for held in contents if held[1] == origin]
            rights = [] if None in key else [held for held in contents if held[1] != origin]
            if (pairs := len(lefts) * len(rights)) > max(MAX_PAIRS, len(contents)):
                reason = f"The key has {pairs:,} pairs in one window, and the limit is {MAX_PAIRS:,}."
                self._reject_window(heading, contents, BadRecord(reason))
            else:
                triples += [(heading, a, b) for a in lefts for b in rights or unmatched]
        if triples:
            parts = enumerate((range(len(self._heading())), left_rest, right_rest))
            self.emit_columns([[it[part][at] for it in triples] for part, places in parts for at in places])

    def _rest(self, stream: Stream) -> list[int]:
        return [at for at, name in enumerate(stream.fields) if name not in self.key_fields(stream)]

    def _sides(self, inputs: Sequence[Stream]) -> list[Stream]:
        sides = []
        for side in (self.left, self.right):
            if not (found := [stream for stream in inputs if _is(side, stream)]):
                hint = suggest(side, (stream.source for stream in inputs))
                raise GraphError(f"it does not subscribe to {side!r}, a side of its join. {hint}")
            sides += found
        if not len(sides) == len(set(sides)) == len(inputs) == 2:
            raise GraphError(
                'a join takes two streams. Tell two of one source apart as ("source", "stream").'
            )
        return sides


def _is(side: Side, stream: Stream) -> bool:
    return side in (stream.source, (stream.source, stream.name))
