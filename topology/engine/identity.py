"""What tells a tuple from all others, and stays the same when it is replayed.

A lane is a sequence of messages, such as a partition, and a number is a message's place in it. A key is a
hash of those and of the tuple's path through the graph. Only tuples on their way to state carry these.
"""

from collections.abc import Sequence
from enum import IntEnum
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Identities = NDArray[np.int64]
"""Three rows, with a column for each tuple: lanes, numbers and keys."""

_ODD = np.uint64(0x9E3779B97F4A7C15)


class LaneKind(IntEnum):
    """The two lowest bits of a lane."""

    LASTING = 0
    """Its numbers mean the same after a restart."""
    PASSING = 1
    """The engine's own count, for one life of a task."""
    NAMED = 2
    """Counted as PASSING is, but keys come from the publisher's ids, so one may recur in another lane."""


def digest(*parts: object) -> int:
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=8).digest(), "little", signed=True)


def lane_of(kind: LaneKind, *parts: object) -> int:
    return digest(*parts) & ~3 | kind


def kind_of(lane: int) -> LaneKind:
    return LaneKind(lane & 3)


def mix(keys: ArrayLike, salts: ArrayLike) -> NDArray[np.int64]:
    mixed = (np.asarray(keys, np.int64) ^ np.asarray(salts, np.int64)).view(np.uint64)
    for _ in range(2):
        mixed *= _ODD
        mixed ^= mixed >> np.uint64(32)
    return mixed.view(np.int64)


def identify(lanes: ArrayLike, numbers: ArrayLike) -> Identities:
    identities = np.empty((3, np.size(numbers)), np.int64)
    identities[0], identities[1] = lanes, numbers
    identities[2] = mix(identities[0], identities[1])
    return identities


def children_of(identities: Identities, parents: NDArray[np.int64], salt: int) -> Identities:
    """`salt` names the component and the stream. A parent's children there differ by their order."""
    children = identities.take(parents, axis=1)
    children[2] = mix(children[2], ordinals(parents) + salt)
    return children


def ordinals(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each value, how often it has come before."""
    rises = values[1:] > values[:-1]
    if rises.all():
        return np.zeros(len(values), np.int64)
    if (values[1:] < values[:-1]).any():
        order, counts = values.argsort(kind="stable"), np.empty(len(values), np.int64)
        counts[order] = ordinals(values[order])
        return counts
    places = np.arange(len(values))
    starts: NDArray[np.int64] = np.maximum.accumulate(places * np.concatenate(([True], rises)))
    return places - starts


def joined(parts: Sequence[Any]) -> Identities | None:
    if any(part is None for part in parts):
        return None
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def firsts(keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each key is there for the first time."""
    ordered = np.sort(keys)
    return ordinals(keys) == 0 if (ordered[1:] == ordered[:-1]).any() else np.ones(len(keys), np.bool_)


def spans_of(identities: Identities) -> dict[int, tuple[int, int]]:
    """The lowest and the highest number in each lane."""
    lanes, numbers, _ = identities
    # A source gives long runs of one lane, so each run is reduced first.
    if not len(changes := (lanes[1:] != lanes[:-1]).nonzero()[0]):
        return {int(lanes[0]): (int(numbers.min()), int(numbers.max()))}
    starts = np.concatenate(([0], changes + 1))
    runs, lows, highs = (
        lanes[starts],
        np.minimum.reduceat(numbers, starts),
        np.maximum.reduceat(numbers, starts),
    )
    order = runs.argsort()
    distinct, firsts = np.unique(runs[order], return_index=True)
    lows, highs = np.minimum.reduceat(lows[order], firsts), np.maximum.reduceat(highs[order], firsts)
    return dict(zip(distinct.tolist(), zip(lows.tolist(), highs.tolist(), strict=True), strict=True))


def to_bytes(identities: Identities) -> bytes:
    return identities.astype("<i8", copy=False).tobytes()


def from_bytes(raw: bytes) -> Identities:
    return np.frombuffer(raw, "<i8").reshape(3, -1)
