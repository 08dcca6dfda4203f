"""The kinds of failure. User code raises one of them to choose what happens to a tuple."""

from bdb import BdbQuit
from collections.abc import Iterable
from difflib import get_close_matches


class TopologyError(Exception):
    """The base of every error that this framework defines."""


class BadRecord(TopologyError):
    """This tuple can never succeed, so it becomes a dead letter at once."""


class Unavailable(TopologyError):
    """Something outside is down. The flow waits and tries again, and no attempt is used up.

    At most once, a call is tried again only if `nothing_written` says that it had no effect.
    """

    def __init__(self, *args: object, nothing_written: bool = False) -> None:
        super().__init__(*args)
        self.nothing_written = nothing_written


class BadSetting(TopologyError):
    """A setting is wrong and waiting will not mend it. The topology stops and acks nothing more."""


class GraphError(TopologyError, ValueError):
    """The topology is declared wrongly."""


class EmitError(BadRecord, ValueError):
    """An emit does not fit what the component declared, or holds a value that cannot be sent."""


class TopologyFailed(TopologyError):
    """A run stopped before its end. The cause is the component's own exception."""


OUTAGES = (Unavailable, ConnectionError)
STOPS = (BadSetting, BdbQuit)
"""These stop a topology. BdbQuit is `quit` at a debugger's prompt."""
HALTS = (*OUTAGES, *STOPS)
"""After one of these, no further tuple is tried for now."""


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence for after "no such name": the nearest known name, or else all of them."""
    names = list(known)
    folded = {each.casefold(): each for each in names}
    if close := get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Known: {', '.join(map(repr, names))}." if names else "There are none."
