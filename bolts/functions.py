"""Refuses, where it is written, a function that a bolt could not call."""

import inspect
from annotationlib import Format

from topology.api.errors import GraphError


def require_function(bolt: str, fn: object, *, may_yield: bool = False) -> None:
    if not callable(fn):
        raise GraphError(f"{bolt} takes a function of one tuple, as in {bolt}(lambda t: ...), not {fn!r}.")
    bodies = (fn, type(fn).__call__)
    if any(inspect.iscoroutinefunction(it) or inspect.isasyncgenfunction(it) for it in bodies):
        raise GraphError(f"{bolt} cannot await its function. Write a Bolt with `async def execute` instead.")
    if not may_yield and any(map(inspect.isgeneratorfunction, bodies)):
        raise GraphError(
            f"{bolt}'s function must return its result, but it yields. To yield rows, use FlatMap."
        )
    try:
        # An annotation may name what is imported only for a type checker.
        signature = inspect.signature(fn, annotation_format=Format.STRING)
    except ValueError:  # Some built-in functions do not tell their signature.
        return
    try:
        signature.bind("the tuple")
    except TypeError:
        raise GraphError(
            f"{bolt} calls its function with one argument, the tuple, but it takes "
            f"{signature.format(quote_annotation_strings=False)}. "
            "Read the fields from the tuple, as in lambda t: t.name."
        ) from None
