"""Values that an undo took out of the state. The bolt's attributes are not undone, so it may have them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from topology.api.errors import BadSetting
from topology.engine.keeping.parts import Contents, parts_of, shared_in


@dataclass(slots=True)
class _Leftover:
    key: Any
    value: Any
    default: bytes
    """Its pickle, if `setdefault` made the key with it."""
    contents: Contents | None = None

    @property
    def has_changed(self) -> bool:
        return self.contents is not None and self.contents.have_changed


class Leftovers:
    def __init__(self, live: Callable[[Iterable[Any]], Iterable[Any]]) -> None:
        """`live` gives the values of the state that a turn which used some keys could change."""
        self.defaults: dict[Any, _Leftover] = {}
        self._live = live
        self._all: list[_Leftover] = []

    def add(self, key: Any, value: Any, default: bytes = b"") -> None:
        self._all.append(_Leftover(key, value, default))

    def begin_turn(self, used: Iterable[Any]) -> None:
        """Forgets those that nothing has kept, or that are back in the state."""
        if not self._all:
            return
        for it in self._all:
            it.contents = None  # Or its parts would look kept.
        kept = {
            id(part): _Leftover(it.key, part, it.default if part is it.value else b"")
            for it in self._all
            for part in shared_in(map(attrgetter("value"), [it]))  # A list of it would be one more reference.
        }
        live = parts_of(self._live(used)) if kept else {}
        self._all = [it for at, it in kept.items() if at not in live]
        for it in self._all:
            it.contents = Contents([it.value])
        self.defaults = {it.key: it for it in self._all if it.default}

    def end_turn(self, used: Iterable[Any]) -> None:
        """Stops the topology before a change that nothing would save is acked."""
        changed = [it for it in self._all if it.has_changed]
        live = parts_of(self._live(used)) if changed else {}
        for it in changed:
            if not live.keys() >= parts_of([it.value]).keys():
                raise BadSetting(
                    f"it changed a value that it had kept from self.state[{it.key!r:.60}], but the undo of a "
                    "failed call had taken that value out of the state, so the change cannot be saved. "
                    "Get the value from self.state in each call, or keep it from prepare on."
                )
