"""A task's place among those that write for one component."""

from typing import NamedTuple


class Seat(NamedTuple):
    owner: str
    """Hex digits for the store, the topology and the component."""
    task: int
    tasks: int

    def is_rival_of(self, task: int, tasks: int) -> bool:
        """Whether a task of the same owner could be sent a tuple that this one is sent."""
        return task == self.task or tasks != self.tasks
