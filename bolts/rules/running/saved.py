"""What rules find in an operator's memory. Each key there is (..., "tag" or "tag/part", slot)."""

from collections.abc import Collection
from typing import Any

from topology.api.errors import BadSetting
from topology.api.operator import Memory

STATE_FORMAT = 1
"""It covers the tags, the slots that the compiler deals out, and what each function and window keeps."""


def require_known_format(memory: Memory, remedy: str) -> None:
    for found in memory.earlier_notes:
        if memory.entries and found != STATE_FORMAT:
            raise BadSetting(
                f"Its saved state has format {found}, and this release of Topology knows format "
                f"{STATE_FORMAT}. Run the release that saved it, or {remedy}."
            )
    memory.note = STATE_FORMAT


def orphans(memory: Memory, tags: Collection[str]) -> list[Any]:
    """The keys that belong to none of these rules."""
    return [key for key in memory.entries if key[-2].partition("/")[0] not in tags]
