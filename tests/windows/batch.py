"""The plain computation that windows must equal. Rows are (key, whole seconds, value)."""

import math
import statistics
from collections import Counter, defaultdict

from bolts import (
    Aggregate,
    Avg,
    Count,
    CountWindow,
    Hopping,
    Max,
    Min,
    Session,
    Sliding,
    StdDev,
    Sum,
    Tumbling,
)


class Negatives(Aggregate):
    def start(self):
        return {"seen": 0}

    def add(self, state, value):
        state["seen"] += value < 0
        return state

    def merge(self, earlier, later):
        earlier["seen"] += later["seen"]
        return earlier

    def result(self, state):
        return state["seen"]


AGGREGATES = {
    "rows": Count(),
    "values": Count("v"),
    "sum": Sum("v"),
    "avg": Avg("v"),
    "min": Min("v"),
    "max": Max("v"),
    "spread": StdDev("v"),
    "negatives": Negatives("v"),
}
SHAPES = [
    Tumbling(10),
    Hopping(20, 5),
    Hopping(10, 4),
    Hopping(61, 2),
    Sliding(6),
    Sliding(6, delay=3),
    Session(4),
    Session(5, longest=12),
    CountWindow(7),
    CountWindow(7, 3),
    CountWindow(6, 1, partial=False),
]


def summary(rows):
    values = [value for _, _, value in rows if value is not None]
    if not values:
        return len(rows), 0, None, None, None, None, None, 0
    total, spread = math.fsum(values), statistics.stdev(values) if len(values) > 1 else None
    negatives = sum(value < 0 for value in values)
    return len(rows), len(values), total, total / len(values), min(values), max(values), spread, negatives


def readings(random, count, disorder, start=1000):
    """No time is more than `disorder` behind an earlier one."""
    rows, time = [], start
    for _ in range(count):
        time += random.choice([0, 0, 1, 1, 1, 2, 9])
        value = random.choice(
            [None, random.randint(-9, 9), random.uniform(-1, 1) * 10 ** random.randint(-9, 17)]
        )
        rows.append((random.choice("abc"), time - random.randint(0, disorder), value))
    return rows


def expected(shape, rows, summarize=summary):
    by_key = defaultdict(list)
    for row in sorted(rows, key=lambda row: row[1]):
        by_key[row[0]].append(row)
    return Counter(
        (key, *bounds, *summarize(held))
        for key, own in by_key.items()
        for bounds, held in _windows(shape, own)
        if held
    )


def _windows(shape, rows):
    def between(start, end):
        return [row for row in rows if start <= row[1] < end]

    match shape:
        case Hopping():
            size, hop = shape.size // 10**6, shape.hop // 10**6
            for end in range(rows[0][1] // hop * hop, rows[-1][1] + size + 1, hop):
                yield (end - size, end), between(end - size, end)
        case Sliding():
            for _, time, _ in rows:
                start, end = time - shape.size // 10**6, time + shape.delay // 10**6
                yield (start, end), between(start, end + 1)
        case Session():
            yield from _sessions(rows, shape.gap // 10**6, shape.longest and shape.longest // 10**6)
        case CountWindow():
            for end in range(shape.every, len(rows) + shape.every, shape.every):
                if shape.partial or shape.size <= end <= len(rows):
                    yield (), rows[max(0, end - shape.size) : end]


def _sessions(rows, gap, longest):
    held, end = [], None
    for row in rows:
        if held and row[1] >= end:
            yield (held[0][1], end), held
            held = []
        held.append(row)
        end = min(row[1] + gap, math.ceil(held[0][1] / longest + 1) * longest if longest else math.inf)
    yield (held[0][1], end), held
