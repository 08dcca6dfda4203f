"""A thread that keeps at something through outages, since every call of Azure's client blocks."""

import threading
import time

from topology.api.errors import Unavailable

SILENCE_SECONDS = 30
_FIRST_WAIT = 0.05
_LONGEST_WAIT = 2.0


class Errand:
    """Subclasses write `_attempt`, which is called again and again."""

    def __init__(self, name: str, after_silence: bool) -> None:
        self.outage = f"IoT Hub has not answered for {SILENCE_SECONDS} s." if after_silence else None
        self._stopped = threading.Event()
        self._has_news = threading.Event()
        self._failure: Exception | None = None
        self._was_well = False
        self._asked_at: float | None = None
        threading.Thread(target=self._run, name=name, daemon=True).start()

    @property
    def is_stuck(self) -> bool:
        """The client has no timeouts and cannot be interrupted, so another errand has to take over."""
        asked_at = self._asked_at
        return asked_at is not None and time.monotonic() - asked_at > SILENCE_SECONDS

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        """Does not wait: the thread ends when the client next returns."""
        self._stopped.set()

    def _attempt(self) -> None:
        raise NotImplementedError

    def _expect_answer(self, expected: bool = True) -> None:
        self._asked_at = time.monotonic() if expected else None

    def _mark_well(self) -> None:
        self.outage, self._was_well = None, True
        self._has_news.set()

    def _run(self) -> None:
        wait = _FIRST_WAIT
        while not self.is_stopped:
            self._expect_answer()
            try:
                self._attempt()
            except Unavailable as outage:
                # The hub drops connections as a matter of course, so only a second failure is news.
                if not self._was_well:
                    self.outage = str(outage)
                    self._has_news.set()
                wait = _FIRST_WAIT if self._was_well else min(wait * 2, _LONGEST_WAIT)
                self._was_well = False
                self._stopped.wait(wait)
            except Exception as failure:
                self._expect_answer(False)
                self._failure = failure
                self._has_news.set()
                return
