"""The signals that ask a pool or a host to leave."""

import signal
from collections.abc import Callable


def on_stop_request(action: Callable[[], None]) -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a closed terminal must not stop it.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda *_: action())
