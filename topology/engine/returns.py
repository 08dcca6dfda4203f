"""Refuses what a component's method returns, if that shows that its work would be lost."""

import inspect
from collections.abc import Callable

from topology.api.components import Component
from topology.api.errors import BadSetting
from topology.api.self_use import attributes_used
from topology.api.tuples import Tuple

Check = Callable[[object], None]


def return_check(component: Component) -> Check:
    never_emits = attributes_used(component).isdisjoint({"emit", "emit_columns"})
    owes_rows = bool(component.outputs) and never_emits and not getattr(component, "forwards", False)

    def check(result: object) -> None:
        # A decorator can hide that a method is async or yields, and then a call runs none of its body.
        if inspect.iscoroutine(result) or inspect.isgenerator(result):
            result.close()
            raise BadSetting(
                f"a method returned a {type(result).__name__}, so its body never ran. "
                "Declare it and its decorators `async def`, and call self.emit where it yields."
            )
        if owes_rows and isinstance(result, list | tuple | dict | Tuple):
            raise BadSetting("a method returned a row, which goes nowhere. Pass it to self.emit instead.")

    return check
