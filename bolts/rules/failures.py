"""Words a rule's failures for their dead letters."""

from typing import Any

from bolts.rules.running.grouping import Group, Window
from topology.api.errors import BadRecord


def blame(rule: str, error: Exception) -> BadRecord:
    cause = error if isinstance(error, BadRecord) else f"{type(error).__name__}: {error}"
    return BadRecord(f"the rule {rule!r} failed: {cause}")


def describe_group(window: Window, group: Group) -> dict[str, Any]:
    """What a dead letter keeps in place of a message, when a window's result fails."""
    return {
        "window_start": window.start,
        "window_end": window.end,
        "key": list(group.key),
        "columns": group.carried,
        "aggregates": list(group.results),
    }
