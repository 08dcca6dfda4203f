"""Keeps the tasks of one component from overwriting each other's positions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from topology.api.context import Positions
from topology.api.errors import BadSetting

Claims = dict[str, tuple[int, Any]]
"""By key, the index of the task in this worker that last saved it, and what it saved."""


@dataclass(frozen=True)
class ClaimedPositions:
    stored: Positions
    claims: Claims
    task_index: int

    def load(self) -> dict[str, Any]:
        return self.stored.load()

    def save(self, positions: Mapping[str, Any]) -> None:
        for key, value in positions.items():
            owner, saved = self.claims.setdefault(key, (self.task_index, value))
            if owner != self.task_index and saved != value:
                raise BadSetting(
                    f"tasks {owner} and {self.task_index} both saved the position {key!r}, so one would "
                    "resume where the other stopped. Have each save only keys of its own, such as "
                    'f"next {context.task_index}", and run with --reset.'
                )
            self.claims[key] = self.task_index, value
        self.stored.save(positions)
