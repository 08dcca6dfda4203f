"""A task's messages, and the bell that wakes whichever thread serves it."""

from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue

from topology.engine.messages import Message


class Bell:
    def __init__(self) -> None:
        self._rings: SimpleQueue[None] = SimpleQueue()

    def ring(self) -> None:
        if self._rings.empty():
            self._rings.put(None)

    def wait(self, seconds: float) -> None:
        """Returns at once if it has rung since the last wait."""
        if seconds > 0 or not self._rings.empty():  # Even a wait of no time would give up the GIL.
            with suppress(Empty):
                self._rings.get(timeout=max(seconds, 0))


class Mailbox:
    """Any thread may put. None only asks for a turn."""

    def __init__(self) -> None:
        self.bell = Bell()
        self._messages: deque[Message | None] = deque()

    def __bool__(self) -> bool:
        return bool(self._messages)

    def put(self, message: Message | None) -> None:
        self._messages.append(message)
        self.bell.ring()

    def take_all(self) -> list[Message]:
        return [
            message for _ in range(len(self._messages)) if (message := self._messages.popleft()) is not None
        ]
