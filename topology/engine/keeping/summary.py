"""The small page that describes the rest of a task's checkpoint."""

from collections.abc import Iterable
from typing import Any, Self

from msgspec import Struct, structs

from topology.api.errors import BadSetting
from topology.api.remembering import Layout
from topology.engine import codec


class Summary(Struct, kw_only=True):
    parallelism: int
    layout: list[int]
    generation: int
    """Random, and new after each rebalance, so that no two tasks ever number the same lane."""
    serial: int = 0
    """The number of the next emit."""
    notes: list[Any] = []
    strays: list[Any] = []
    """Some of the keys that are not the value of the grouping's fields."""
    has_more_strays: bool = False
    holds: bool = False
    """Whether anything would be lost with it."""

    @classmethod
    def unpack(cls, body: bytes) -> Self:
        return cls(**codec.unpack(body))

    def pack(self) -> bytes:
        return codec.pack(structs.asdict(self))


def require_placeable(component: str, summaries: Iterable[Summary], layout: Layout) -> None:
    for summary in summaries:
        if Layout(*summary.layout) != layout and (summary.strays or summary.has_more_strays):
            key = f"the key {summary.strays[0]!r:.60}" if summary.strays else "some keys"
            raise BadSetting(
                f"The state of {component!r} cannot move from {summary.layout[0]} to {layout.tasks} tasks, "
                f"since {key} cannot be placed. A key moves if it is the value of the fields grouping, "
                "or a tuple that starts with those values. Keep the parallelism and the grouping, or start "
                "afresh with --reset (reset=True)."
            )
