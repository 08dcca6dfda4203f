"""Keeps the states of a rule's analytic functions, and decides what a failed row leaves in them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from bolts.rules.errors import Mismatch
from bolts.rules.language.compiler import Plan
from bolts.rules.language.program import Loop, Outcome
from topology.api.operator import Memory

Row = Sequence[Any]
Key = tuple[Any, ...]


class History:
    """A row that fails by its own fault leaves no trace. One that fails on a remembered value is remembered.

    Else in `a / lag(b)` a single zero would stay, and fail every row after it.
    """

    def __init__(self, plan: Plan, memory: Memory) -> None:
        self._plan = plan
        self._memory = memory
        self._changed: set[Key] = set()

    def run(self, rows: Iterable[Row]) -> Outcome:
        results, sources, errors = outcome = Outcome([], [], {})
        by_number = {row[0]: row for row in rows} if self._plan.history else {}

        def fail(at: int, error: Exception) -> None:
            errors[at] = error
            if self._plan.history and self._is_blameless(by_number[at], error):
                _passes(self._plan.history, by_number[at], recall, self._remember)

        recall = self._memory.entries.get
        self._plan.loop.function(
            by_number.values() or rows, results.append, sources.append, fail, recall, self._remember
        )
        changed, self._changed = self._changed, set()
        self._memory.changed(changed)
        return outcome

    def _remember(self, key: Key, state: Any) -> None:
        self._memory.entries[key] = state
        self._changed.add(key)

    def _is_blameless(self, row: Row, error: Exception) -> bool:
        """It must pass as the first row of all, and as the next after itself."""
        own: dict[Key, Any] = {}
        if not all(_passes(self._plan.loop, row, own.get, own.__setitem__) for _ in range(2)):
            return False
        return not isinstance(error, Mismatch) or self._was_doubted(own)

    def _was_doubted(self, keys: Iterable[Key]) -> bool:
        """Of two values that do not match, the new one is taken for the odd one, but only once in a row."""
        entries = self._memory.entries
        doubts = {(*key[:-1], f"doubted {key[-1]}"): [entries.get(key)] for key in keys}
        was_doubted = all(entries.get(key) == state for key, state in doubts.items())
        for key, state in doubts.items():
            self._remember(key, state)
        return was_doubted


def _passes(loop: Loop, row: Row, recall: Callable[..., Any], remember: Callable[..., None]) -> bool:
    errors: dict[int, Exception] = {}
    loop.function([row], [].append, [].append, errors.__setitem__, recall, remember)
    return not errors
