"""Calls a bolt's methods, plain or async, and knows which tuple is being executed."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from operator import length_hint
from typing import Any

from topology.api.checks import is_async
from topology.api.columns import Errors
from topology.api.components import Bolt
from topology.api.errors import HALTS, BadSetting
from topology.api.tuples import Tuple
from topology.engine.returns import Check

UNANCHORED = -1
# A turn is sized for the bolt's last speed. If it has slowed down, the turn is cut short after this long.
_OVERTIME = 0.1


class Calls:
    """`current` is the row being executed, UNANCHORED in any other call, and None between calls."""

    least_rows = 1

    def __init__(self, clock: Callable[[], float], check: Check) -> None:
        self._clock = clock
        self._check = check
        self._caller = 0
        self.current: int | None = None

    def is_calling_thread(self) -> bool:
        return threading.get_ident() == self._caller

    def once(self, method: Callable[..., Any], *arguments: Any, current: int = UNANCHORED) -> None:
        self.current = current
        try:
            self._check(method(*arguments))
        finally:
            self.current = None

    def each(
        self, execute: Callable[[Tuple], Any], tuples: Sequence[Tuple], failed: Errors | None = None
    ) -> tuple[int, Errors]:
        """Returns how many of the tuples were executed, and the exceptions by row.

        Given `failed`, it puts exceptions there, and stops after any call that has added to it.
        """
        errors: Errors = {} if failed is None else failed
        self._caller = threading.get_ident()
        deadline = self._clock() + _OVERTIME
        row = -1
        for row, tup in enumerate(tuples):
            self.current = row
            try:
                if (result := execute(tup)) is not None:
                    self._check(result)
            except Exception as error:
                errors[row] = error
                if isinstance(error, HALTS):
                    break
            if failed or (not row & 15 and self._clock() > deadline):
                break
        self.current = None
        return row + 1, errors

    def close(self) -> None:
        pass


class AsyncCalls(Calls):
    """The loop has its own thread, so that tasks which the bolt started go on between turns."""

    def __init__(self, concurrency: int, check: Check) -> None:
        self._check = check
        self.least_rows = concurrency
        # A list, so that a task which outlives the call that started it sees that call end.
        self._current: ContextVar[list[int | None]] = ContextVar("current")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def current(self) -> int | None:  # type: ignore[override]
        return self._current.get([None])[0]

    def is_calling_thread(self) -> bool:
        return True  # `current` is None in any thread that the call did not start.

    def once(self, method: Callable[..., Any], *arguments: Any, current: int = UNANCHORED) -> None:
        asyncio.run_coroutine_threadsafe(self._call(method, arguments, current), self._loop).result()

    def each(
        self, execute: Callable[[Tuple], Any], tuples: Sequence[Tuple], failed: Errors | None = None
    ) -> tuple[int, Errors]:
        errors: Errors = {} if failed is None else failed
        rows = iter(range(len(tuples)))

        async def work() -> None:
            for row in rows:
                try:
                    await self._call(execute, (tuples[row],), row)
                except Exception as error:
                    errors[row] = error
                    if isinstance(error, HALTS):
                        return
                if failed:
                    return

        async def work_together() -> None:
            workers: list[asyncio.Task[None]] = []
            while len(workers) < self.least_rows and length_hint(rows):
                workers.append(asyncio.create_task(work()))
                await asyncio.sleep(0)  # It runs until it waits, so quick calls need only one.
            await asyncio.gather(*workers)

        self.once(work_together)
        return next(rows, len(tuples)), errors

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _call(self, method: Callable[..., Any], arguments: Sequence[Any], current: int) -> None:
        cell: list[int | None] = [current]
        self._current.set(cell)
        try:
            if inspect.isawaitable(result := method(*arguments)):
                result = await result
            if result is not None:
                self._check(result)
        except asyncio.CancelledError as error:
            raise RuntimeError("something that it awaited was cancelled") from error
        except SystemExit as error:  # It would end the loop, and leave the task waiting for ever.
            raise BadSetting("it called sys.exit().") from error
        finally:
            cell[0] = None


def calls_for(bolt: Bolt, clock: Callable[[], float], one_at_a_time: bool, check: Check) -> Calls:
    methods = (
        getattr(bolt, name, None) for name in ("prepare", "execute", "execute_batch", "tick", "cleanup")
    )
    if not any(map(is_async, methods)):
        return Calls(clock, check)
    return AsyncCalls(bolt.concurrency if is_async(bolt.execute) and not one_at_a_time else 1, check)
