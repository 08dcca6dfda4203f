"""Refuses what a component's method returns, if that shows that its work would be lost."""

import inspect
import reprlib
from collections.abc import Callable, Container

from topology.api.components import Component
from topology.api.errors import BadSetting
from topology.api.self_use import attributes_used
from topology.api.tuples import DEFAULT_STREAM, Tuple

Check = Callable[[object], None]


def return_check(component: Component, unused_streams: Container[str]) -> Check:
    """A result is taken for lost rows only as long as the default stream has had none."""
    never_emits = attributes_used(component).isdisjoint({"emit", "emit_columns"})
    rows = object if never_emits else list | tuple | dict | Tuple
    forwards = getattr(component, "forwards", False)

    def check(result: object) -> None:
        # A decorator can hide that a method is async or yields, and then a call runs none of its body.
        if inspect.iscoroutine(result) or inspect.isgenerator(result):
            result.close()
            raise BadSetting(
                f"a method returned a {type(result).__name__}, so its body never ran. "
                "Declare it and its decorators `async def`, and call self.emit where it yields."
            )
        is_owed = DEFAULT_STREAM in unused_streams and not forwards
        if is_owed and isinstance(result, rows) and not isinstance(result, bool | None):
            raise BadSetting(
                f"a method returned {reprlib.repr(result)}, which goes nowhere. Pass each row to self.emit."
            )

    return check
