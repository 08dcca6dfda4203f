"""The states of a window that gains at one end and loses at the other."""

from collections import deque

from bolts.windows.fold import Fold, States

_FEW = 12
"""So many parts are merged sooner in one call than through totals."""


class Queue:
    """Gives its total for a few merges a part, however long it is.

    The older parts each have the total from there to the last of them, and the newer have one total.
    """

    __slots__ = ("_fold", "_newer", "_older", "_summed", "parts")

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self.parts: deque[States] | list[States] = []
        self._older: list[States] = []
        self._newer: list[States] = []
        self._summed = 0
        """How many parts those totals cover."""

    def push(self, states: States) -> None:
        self.parts.append(states)
        # An empty deque takes 600 bytes, which is too much for each of a million keys.
        if len(self.parts) == 64:
            self.parts = deque(self.parts)

    def pop(self) -> States:
        if self._older:
            self._older.pop()
            self._summed -= 1
        else:
            self._newer, self._summed = [], 0
        states = self.parts[0]
        del self.parts[0]
        return states

    def total(self) -> States:
        combine = self._fold.combine
        # Totals of collected values would each repeat them.
        if self._fold.collects or (not self._summed and len(self.parts) <= _FEW):
            return combine(list(self.parts))
        if not self._summed:
            for states in reversed(self.parts):
                self._older.append(combine([states, *self._older[-1:]]))
        elif fresh := [self.parts[at] for at in range(self._summed, len(self.parts))]:
            self._newer = [combine(self._newer + fresh)]
        self._summed = len(self.parts)
        return combine(self._older[-1:] + self._newer)
