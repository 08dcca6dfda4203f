"""Lets go of the tracebacks of a turn's exceptions, once it has reported them.

A kept exception leads to every frame above it, and those back to it and to all the turn's rows. Tuples do
not count towards a collection, so such cycles would pile up for thousands of turns.
"""

from contextvars import ContextVar

_caught: ContextVar[list[BaseException] | None] = ContextVar("caught", default=None)


def begin_turn() -> None:
    _caught.set([])


def note(error: BaseException) -> None:
    if (errors := _caught.get()) is not None:
        errors.append(error)


def end_turn() -> None:
    errors = _caught.get()
    while errors:
        if (error := errors.pop()).__traceback__:
            error.__traceback__ = None
            errors += filter(None, (error.__cause__, error.__context__))
    _caught.set(None)
