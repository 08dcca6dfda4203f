"""Records as structs, which are a third quicker to decode than dicts. Only those that pass become dicts."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, get_type_hints

import msgspec
from msgspec import NODEFAULT, UNSET

from topology.api.tuples import Column


class Slots:
    def __init__(self, typed_dict: Any) -> None:
        """Raises `ValueError` for a key with a quote, a backslash or a control character."""
        members = get_type_hints(typed_dict)
        self._slots = {name: f"slot{at}" for at, name in enumerate(members)}
        default = NODEFAULT if typed_dict.__total__ else UNSET
        self.type = msgspec.defstruct(
            "Record",
            [(self._slots[name], member, default) for name, member in members.items()],
            rename={slot: name for name, slot in self._slots.items()},
            gc=False,
        )

    def column(self, structs: Sequence[Any], name: str) -> Column:
        """It has UNSET where the key was missing."""
        return list(map(attrgetter(self._slots[name]), structs))

    def as_dicts(self, structs: Sequence[Any]) -> list[dict[str, Any]]:
        dicts: list[dict[str, Any]] = msgspec.to_builtins(structs, builtin_types=[bytes])
        return dicts
