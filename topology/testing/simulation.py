"""Runs the real engine in one thread, on a fake clock and network. The same seed gives the same run."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from math import inf
from random import Random
from typing import Any, Self

from topology.api.errors import TopologyFailed
from topology.api.graph import Topology
from topology.api.reports import DeadLetter, Mode
from topology.api.status import Status, summarize
from topology.api.tuples import DEFAULT_STREAM, Stream
from topology.engine.messages import Reconfigure, Revive, SetMode
from topology.engine.table import Table
from topology.runtime.worker import Seat, Worker
from topology.store.database import Database, SqliteDatabase
from topology.store.dead_letters import DeadLetters
from topology.store.schema import migrate
from topology.store.scope import Scope
from topology.testing.network import Network

# Work takes fake time, or the clock would stand still while an endless spout keeps everything busy.
_SECONDS_PER_TURN = 2e-5
_SECONDS_PER_TUPLE = 1e-5
# A turn's time is added when it ends, so a long one would jump over ticks.
_SPOUT_ROWS = 1024
_TEND_SECONDS = 0.1
_START_OF_2026 = 1_767_225_600.0


class Simulation:
    def __init__(
        self,
        topology: Topology,
        *,
        seed: int = 0,
        network: Network | None = None,
        database: Database | None = None,
    ) -> None:
        self.now = 0.0
        """The fake time. A component that should be slow adds to it."""
        self.epoch_seconds = _START_OF_2026
        """What `context.time()` gives when `now` is 0. Change it to step the wall clock."""
        self.network = network or Network()
        self.last_worker = 0
        """The worker that took the latest turn."""
        self._topology = topology
        self._random = Random(seed)
        self._scope = Scope(database or SqliteDatabase(None), topology.name)
        self._owns_database = database is None
        migrate(self._scope.database)
        self._emitted: dict[Stream, list[tuple[Any, ...]]] = defaultdict(list)
        self._due = dict.fromkeys(range(len(topology.tasks)), -inf)
        self._tend_at = 0.0 if topology.worker_count > 1 else inf
        self._mode = Mode.ACTIVE
        self._epoch = 1
        self._lives = list(range(1, topology.worker_count + 1))
        self._news: list[tuple[float, int]] = []
        self._told: dict[int, Mode] = {}
        self._settings: dict[str, Reconfigure] = {}
        self._workers = [self._new_worker(index) for index in range(topology.worker_count)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def drained(self) -> bool:
        return not self._news and all(
            task.ended for worker in self._workers for task in worker.tasks.values()
        )

    @property
    def dead_letters(self) -> list[DeadLetter]:
        return DeadLetters(self._scope).read()

    def emitted(self, component: str, stream: str = DEFAULT_STREAM) -> list[tuple[Any, ...]]:
        """What the component has emitted so far, over all its tasks. Engine replays are not listed again."""
        return self._emitted[self._topology.nodes[component].streams[stream]]

    def component(self, name: str, index: int = 0) -> Any:
        """The copy of a component that a task runs."""
        task = self._topology.task_ids[name][index]
        return self._workers[self._topology.worker_of(task)].tasks[task].component

    def status(self) -> Status:
        return summarize(task for worker in self._workers for task in worker.report().tasks)

    def advance(self, seconds: float) -> None:
        """Runs until that much fake time has passed."""
        end = self.now + seconds
        while self.now < end:
            self._step(end)

    def run(self, timeout: float = 3600.0) -> Self:
        """Runs until bounded sources have drained."""
        self.run_until(lambda: self.drained, timeout)
        return self

    def run_until(self, condition: Callable[[], object], timeout: float = 3600.0) -> None:
        end = self.now + timeout
        while not condition():
            if self.now >= end:
                problems = "; ".join(self.status().problems) or "Does every spout call finish()?"
                raise TimeoutError(f"Still waiting after {timeout:g} simulated seconds. {problems}")
            self._step(end)

    def set_mode(self, mode: Mode) -> None:
        self._mode = mode

    def reconfigure(self, component: str, version: int, settings: Any) -> None:
        self._settings[component] = Reconfigure(component, version, settings)
        for worker in self._workers:
            worker.tell_all(self._settings[component])

    def replay_dead_letters(self) -> None:
        DeadLetters(self._scope).mark_all()
        for worker in self._workers:
            worker.tell_all(Revive())

    def kill_worker(self, index: int = 0, notice_within: float = 0.0) -> None:
        """As `kill -9` and a restart. Each other worker hears of it at a random time within the notice."""
        self._epoch += 1
        self._lives[index] = max(self._lives) + 1
        self._workers[index] = self._new_worker(index)
        self._news += [
            (self.now + self._random.random() * notice_within, it) for it in range(len(self._workers))
        ]

    def close(self) -> None:
        with ExitStack() as closings:
            if self._owns_database:
                closings.callback(self._scope.database.close)
            for worker in self._workers:
                for id, task in worker.tasks.items():
                    closings.callback(self._guard, worker, id, task.close)
            self._workers = []

    def _guard[T](self, worker: Worker, task: int, call: Callable[[], T]) -> T:
        try:
            return call()
        except Exception as error:
            fault = worker.record_fault(task, error)
            raise TopologyFailed(f"Topology {self._topology.name!r}: {fault.message}") from error

    def _new_worker(self, index: int) -> Worker:
        seat = Seat(
            index, self._lives[index], lambda to, frame: self.network.send(to, frame, self.now, self._random)
        )
        worker = Worker(
            self._topology,
            self._scope,
            lambda: self.now,
            seat,
            seed=self._random.getrandbits(64),
            spout_rows=_SPOUT_ROWS,
            time=lambda: self.epoch_seconds + self.now,
        )
        worker.observers.append(self._observe)
        worker.set_members(self._epoch, self._lives)
        for settings in self._settings.values():
            worker.tell_all(settings)
        self._told[index] = Mode.INACTIVE
        self._due.update(dict.fromkeys(worker.tasks, -inf))
        return worker

    def _observe(self, table: Table) -> None:
        columns = (table.unshared() if table.nested else table).columns
        self._emitted[table.stream] += zip(*columns, strict=True)
        self.now += len(table) * _SECONDS_PER_TUPLE

    def _step(self, limit: float) -> None:
        self._coordinate()
        ready = [
            (worker, task)
            for worker in self._workers
            for task, mailbox in worker.mailboxes.items()
            if self._due[task] <= self.now or mailbox
        ]
        if not ready:
            events = [self.network.next_arrival, self._tend_at, *(time for time, _ in self._news)]
            self.now = max(self.now, min(limit, *events, *self._due.values()))
            return
        worker, task = self._random.choice(ready)
        self.last_worker = self._topology.worker_of(task)
        self._due[task] = self._guard(worker, task, lambda: worker.turn(task))
        self.now += _SECONDS_PER_TURN

    def _coordinate(self) -> None:
        """What a pool and the network do."""
        for news in [news for news in self._news if news[0] <= self.now]:
            self._news.remove(news)
            self._workers[news[1]].set_members(self._epoch, self._lives)
        while self.network.next_arrival <= self.now:
            index, frame = self.network.arrive()
            self._workers[index].receive(frame)
        if self.now >= self._tend_at:
            self._tend_at = self.now + _TEND_SECONDS
            for worker in self._workers:
                worker.tend_links()
        untold = [index for index, mode in self._told.items() if mode is not self._mode]
        if untold and all(task.started for worker in self._workers for task in worker.tasks.values()):
            for index in untold:
                self._told[index] = self._mode
                self._workers[index].tell_all(SetMode(self._mode))
