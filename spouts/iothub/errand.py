"""A thread that keeps at something through outages, since every call of Azure's client blocks."""

import threading
import time

from topology.api.errors import Unavailable

_FIRST_WAIT = 0.05
_LONGEST_WAIT = 2.0
_SILENCE_SECONDS = 30


class Errand:
    """Subclasses write `_attempt`, which is called again and again."""

    def __init__(self, name: str) -> None:
        self._stopped = threading.Event()
        self._has_news = threading.Event()
        self._failure: Exception | None = None
        self._outage: str | None = None
        self._was_well = False
        self._silent_since: float | None = None
        threading.Thread(target=self._run, name=name, daemon=True).start()

    @property
    def outage(self) -> str | None:
        since = self._silent_since
        is_silent = since is not None and time.monotonic() - since > _SILENCE_SECONDS
        return self._outage or (f"IoT Hub has not answered for {_SILENCE_SECONDS} s." if is_silent else None)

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

    def _is_well(self) -> None:
        self._outage, self._was_well, self._silent_since = None, True, None
        self._has_news.set()

    def _run(self) -> None:
        wait = _FIRST_WAIT
        while not self._stopped.is_set():
            self._silent_since = time.monotonic()
            try:
                self._attempt()
            except Unavailable as outage:
                # The hub drops connections as a matter of course, so only a second failure is news.
                if not self._was_well:
                    self._outage = str(outage)
                    self._has_news.set()
                wait = _FIRST_WAIT if self._was_well else min(wait * 2, _LONGEST_WAIT)
                self._was_well = False
                self._stopped.wait(wait)
            except Exception as failure:
                self._failure = failure
                self._has_news.set()
                return
