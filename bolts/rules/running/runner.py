"""One rule that remembers, at work on an operator's memory."""

from bolts.rules.language.compiler import Plan
from bolts.rules.language.program import Outcome
from bolts.rules.running.grouping import Window
from bolts.rules.running.history import History
from bolts.rules.running.records import Records
from bolts.rules.running.windowing import Clocks, Windowing
from bolts.windows.shelf import Shelves
from topology.api.operator import Memory, Sources


class Runner:
    def __init__(self, plan: Plan, memory: Memory, shelves: Shelves, clocks: Clocks) -> None:
        self.plan = plan
        self._history = History(plan, memory)
        self._windowing = Windowing(plan, plan.window, shelves, clocks) if plan.window else None

    @property
    def wait(self) -> float | None:
        return self._windowing.wait if self._windowing else None

    def process(self, records: Records, lane: int) -> tuple[Outcome, list[Window]]:
        """The rows and failures of single records, and the windows that have closed."""
        places = range(len(records))
        if not self._windowing or not len(records):
            return self._history.run(records, places), []
        times, untimely = self._windowing.times(records, lane)
        entries, sources, errors = self._history.run(
            records, [at for at in places if at not in untimely] if untimely else places
        )
        refused = self._windowing.add(entries, times[sources])
        errors |= untimely | {sources[at]: error for at, error in refused.items()}
        return Outcome([], [], errors), self._windowing.fire()

    def advance(self, sources: Sources) -> list[Window]:
        if not self._windowing:
            return []
        self._windowing.hear(sources.quiet)
        return self._windowing.fire(ended=sources.ended)
