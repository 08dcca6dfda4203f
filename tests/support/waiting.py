import random
import socket
import time
from contextlib import suppress

_dice = random.SystemRandom()
_reserved = []


def wait_until(condition, what="the condition", patience=60, pause=0.02):
    """Polls until `condition` gives something true, and returns that. `what` may be a function."""
    deadline = time.monotonic() + patience
    while True:
        asked_at = time.monotonic()
        if result := condition():
            return result
        # From before the call: one that began in time and stalled says nothing of the present.
        assert asked_at < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(pause)


def free_port():
    """One that stays free until its server starts, and while that restarts.

    It is below the ports that the system hands out. Other test processes see its UDP twin taken.
    """
    while True:
        port, twin = _dice.randrange(20_000, 32_768), socket.socket(type=socket.SOCK_DGRAM)
        _reserved.append(twin)
        if len(_reserved) > 100:
            _reserved.pop(0).close()
        with socket.socket() as probe, suppress(OSError):
            twin.bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            return port
