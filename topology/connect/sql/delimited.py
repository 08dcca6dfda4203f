"""Rows as lines of text, for COPY. Whole columns are written at once, with no Python code per value."""

from collections.abc import Mapping, Sequence

import msgspec

from topology.api.tuples import Column


def lines(fields: Sequence[Sequence[str]], delimiter: str) -> bytes:
    """`fields` has one list per column."""
    return ("\n".join(map(delimiter.join, zip(*fields, strict=True))) + "\n").encode()


def scalars(values: Column, null: str) -> list[str]:
    """Numbers, booleans, times and UUIDs. A JSON encoder writes them several times faster than `str`."""
    values = list(values)  # A spout's column may be an array or a range.
    text = msgspec.json.encode(values).decode()[1:-1].replace('"', "")
    if "null" not in text:
        return text.split(",")
    if text.count("null") == values.count(None):
        return text.replace("null", null).split(",")
    return [null if value is None else repr(value) for value in values]  # JSON lacks NaN and infinity.


def escaped(texts: Column, escapes: Mapping[str, str]) -> Column:
    """The backslash must come first in `escapes`. None stays None."""
    everything = "".join(filter(None, texts))
    for special, escape in escapes.items():
        if special in everything:
            texts = [text and text.replace(special, escape) for text in texts]
    return texts
