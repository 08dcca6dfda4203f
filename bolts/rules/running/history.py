"""Keeps the states of a rule's analytic functions, and decides what a failed row leaves in them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bolts.rules.errors import Mismatch
from bolts.rules.language.compiler import Plan
from bolts.rules.language.program import Outcome, States
from bolts.rules.running.records import Records
from topology.api.operator import Memory

Key = tuple[Any, ...]


class _Draft(States):
    """The states that one batch touches. Being a dict, it costs a row no call in Python."""

    def __init__(self, saved: Mapping[Key, Any]) -> None:
        self._saved = saved

    def __missing__(self, key: Key) -> Any:
        return self._saved.get(key)


class History:
    """A row that fails by its own fault leaves no trace. One that fails on a remembered value is remembered.

    Else in `a / lag(b)` a single zero would stay, and fail every row after it.
    """

    def __init__(self, plan: Plan, memory: Memory) -> None:
        self._loop, self._analytics = plan.loop, plan.history
        self._memory = memory

    def run(self, records: Records, places: Sequence[int]) -> Outcome:
        results, sources, errors = outcome = Outcome([], [], {})
        states = _Draft(self._memory.entries)

        def fail(at: int, error: Exception) -> None:
            errors[at] = error
            if self._analytics and self._is_blameless(records, at, error, states):
                self._analytics.run(records.only([at]), [at], states)

        rows = self._loop.rows(records.only(places), places)
        self._loop.function(rows, results.append, sources.append, fail, states)
        self._memory.entries.update(states)
        self._memory.changed(states)
        return outcome

    def _is_blameless(self, records: Records, at: int, error: Exception, states: States) -> bool:
        """It must pass as the first row of all, and as the next after itself."""
        own = _Draft({})
        if self._loop.run(records.only([at, at]), [at, at], own).errors:
            return False
        return not isinstance(error, Mismatch) or _was_doubted(own, states)


def _was_doubted(keys: Iterable[Key], states: States) -> bool:
    """Of two values that do not match, the new one is taken for the odd one, but only once in a row."""
    doubts = {(*key[:-1], f"doubted {key[-1]}"): [states[key]] for key in keys}
    was_doubted = all(states[key] == state for key, state in doubts.items())
    states.update(doubts)
    return was_doubted
