"""Windows on event time, which passes at a millisecond a tuple, and a join."""

from collections import Counter, defaultdict, deque
from itertools import count, cycle

from benchmarks.cases.case import Case, Step, even_keys
from bolts import Hopping, Join, Session, Sliding, Sum, Tumbling, Window, WindowedBolt
from topology import Bolt

START_MS = 1_700_000_040_000
MINUTE_MS = 60_000


class BothSides(Bolt):
    outputs = {"left": ["id", "ts"], "right": ["id", "ts", "n"]}

    def execute(self, tup):
        self.emit([tup.n // 2, tup.ts, tup.n][: 2 + tup.n % 2], ("left", "right")[tup.n % 2])


def timed(records):
    return [cycle(even_keys()), count(START_MS), iter(range(records))]


def hopping_sums(rows, hop=MINUTE_MS):
    panes, sums = Counter(), Counter()
    for key, ts, n in rows:
        panes[key, ts // hop] += n
    for (key, pane), total in panes.items():
        for window in range(pane, pane + MINUTE_MS // hop):
            sums[key, window] += total
    yield from sums.values()


def session_sums(rows):
    ends, sums = {}, Counter()
    for key, ts, n in rows:
        if ts >= ends.get(key, ts + 1):
            yield sums.pop(key)
        ends[key] = ts + MINUTE_MS
        sums[key] += n
    yield from sums.values()


def sliding_sums(rows):
    recent, sums = defaultdict(deque), Counter()
    for key, ts, n in rows:
        (held := recent[key]).append((ts, n))
        sums[key] += n
        while held[0][0] < ts - 10_000:
            sums[key] -= held.popleft()[1]
        yield sums[key]


def pairs(rows):
    lefts = set()
    for _, ts, n in rows:
        if not n % 2:
            lefts.add((n // 2, ts // MINUTE_MS))
        elif (n // 2, ts // MINUTE_MS) in lefts:
            yield n


def timed_case(name, records, steps, loop):
    return Case(name, records, steps, loop, ["key", "ts", "n"], timed)


def window_case(shape, records, loop):
    steps = [Step(Window(shape, key="key", time="ts", aggregates={"n": Sum("n")}))]
    return timed_case(f"Window, {type(shape).__name__.lower()}", records, lambda: steps, loop)


def summing():
    return WindowedBolt(Tumbling(60), lambda it: [[sum(it.column("n"))]], outputs=["n"], key="key", time="ts")


def joining():
    join = Join(Tumbling(60), left=("step0", "left"), right=("step0", "right"), on="id", time="ts")
    return [Step(BothSides()), Step(join, streams=("left", "right"))]


CASES = [
    window_case(Tumbling(60), 500_000, hopping_sums),
    window_case(Hopping(60, 10), 300_000, lambda rows: hopping_sums(rows, 10_000)),
    window_case(Session(60), 400_000, session_sums),
    window_case(Sliding(10), 50_000, sliding_sums),
    timed_case("WindowedBolt", 300_000, lambda: [Step(summing())], hopping_sums),
    timed_case("Join", 150_000, joining, pairs),
]
