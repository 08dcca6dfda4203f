"""The built-in steps, and each kind of bolt that users write."""

import csv
import json
from collections import Counter, defaultdict
from functools import partial

import msgspec

from benchmarks.cases.case import Case, Step, each_n, even_keys, numbered, payloads
from bolts import Count, CountWindow, Filter, FlatMap, Map, ParseCsv, ParseJson, Running, Sum, Window
from topology import BadRecord, BatchBolt, Bolt

MANY_FIELDS = {f"field{at}": int for at in range(99)} | {"n": int}


class Increment(Bolt):
    outputs = ["key", "n"]

    def execute(self, tup):
        self.emit([tup.key, tup.n + 1])


class IncrementAndAck(Increment):
    auto_ack = False

    def execute(self, tup):
        self.emit([tup.key, tup.n + 1], anchors=[tup])
        self.ack(tup)


class IncrementAsync(Increment):
    async def execute(self, tup):
        self.emit([tup.key, tup.n + 1])


class IncrementBatch(BatchBolt):
    outputs = ["key", "n"]

    def execute_batch(self, batch):
        for tup in batch:
            self.emit([tup.key, tup.n + 1], anchors=[tup])


class IncrementInOrder(Increment):
    stateful = ordered = True


class TwoStreams(Bolt):
    outputs = {"even": ["key", "n"], "odd": ["key", "n"]}

    def execute(self, tup):
        self.emit([tup.key, tup.n], "odd" if tup.n % 2 else "even")


class RefuseSome(Increment):
    def execute(self, tup):
        if tup.n % 100 == 50:
            raise BadRecord("one in a hundred")
        self.emit([tup.key, tup.n + 1])


class FailSomeOnce(Increment):
    def prepare(self, context):
        self.failed = set()

    def execute(self, tup):
        if tup.n % 100 == 50:
            self.failed ^= {tup.n}
            if tup.n in self.failed:
                raise ValueError("one in a hundred")
        self.emit([tup.key, tup.n + 1])


class CountInState(Bolt):
    outputs = ["n"]

    def execute(self, tup):
        self.state[tup.key] = count = self.state.get(tup.key, 0) + 1
        self.emit([count])


def increment(rows):
    return ((key, n + 1) for key, n in rows)


def incremented(rows, times=1):
    for _ in range(times):
        rows = increment(rows)
    return each_n(rows)


def counts_so_far(rows):
    counts = Counter()
    for key, _ in rows:
        counts[key] += 1
        yield counts[key]


def sums_of_tens(rows):
    windows = defaultdict(list)
    for key, n in rows:
        windows[key].append(n)
        if len(windows[key]) == 10:
            yield sum(windows.pop(key))


def json_case(name, records, schema, document, distinct=1000):
    decode = msgspec.json.Decoder(msgspec.defstruct("Record", schema.items(), gc=False)).decode
    return Case(
        f"ParseJson, {name}",
        records,
        lambda: [Step(ParseJson(schema))],
        lambda rows: (decode(value).n for (value,) in rows),
        ["value"],
        payloads(lambda n: json.dumps(document(n)).encode(), distinct),
    )


def bolt_case(name, records, bolt, times=1):
    return Case(
        name, records, lambda: [Step(bolt()) for _ in range(times)], partial(incremented, times=times)
    )


def increment_map():
    return Map(lambda t: [t.key, t.n + 1], ["key", "n"])


def two_streams_case(name, records, taker, *below):
    steps = [Step(TwoStreams()), Step(taker, streams=("even", "odd")), *map(Step, below)]
    loop = partial(incremented, times=1 + len(below))
    return Case(f"Two streams in turn, {name}", records, lambda: steps, loop)


def running_case(name, records, keys):
    steps = [Step(Running(key="key", aggregates={"count": Count()}), 2, "fields", ("key",))]
    return Case(name, records, lambda: steps, squares_of_counts, columns=numbered(keys), counts_keys=True)


def squares_of_counts(rows):
    return (count**2 for count in Counter(key for key, _ in rows).values())


CASES = [
    Case(
        "Filter",
        2_000_000,
        lambda: [Step(Filter(lambda t: t.n % 2))],
        lambda rows: (n for _, n in rows if n % 2),
    ),
    bolt_case("Map", 1_500_000, increment_map),
    Case(
        "FlatMap",
        500_000,
        lambda: [Step(FlatMap(lambda t: [[t.key, t.n + at] for at in range(3)], ["key", "n"]))],
        lambda rows: (row[1] for key, n in rows for row in [[key, n + at] for at in range(3)]),
    ),
    json_case("50 bytes", 1_500_000, {"key": str, "n": int}, lambda n: {"key": f"{n:028}", "n": n}),
    json_case("1 MB", 1000, {"key": str, "n": int}, lambda n: {"key": "x" * 10**6, "n": n}, distinct=20),
    json_case("100 fields", 80_000, MANY_FIELDS, lambda n: dict.fromkeys(MANY_FIELDS, n)),
    Case(
        "ParseJson, no schema",
        500_000,
        lambda: [Step(ParseJson()), Step(Map(lambda t: [t.data["n"]], ["n"]))],
        lambda rows: (msgspec.json.decode(value)["n"] for (value,) in rows),
        ["value"],
        payloads(lambda n: b'{"key": "key-%d", "n": %d, "tags": ["a", "b"]}' % (n, n)),
    ),
    Case(
        "ParseCsv",
        500_000,
        lambda: [Step(ParseCsv({"key": str, "n": int}))],
        lambda rows: (int(n) for _, n in csv.reader(value.decode() for (value,) in rows)),
        ["value"],
        payloads(lambda n: b"key-%d,%d" % (n, n)),
    ),
    running_case("Running", 2_000_000, even_keys),
    running_case("Running, a million keys", 1_000_000, partial(even_keys, 1_000_000)),
    Case(
        "Window",
        500_000,
        lambda: [Step(Window(CountWindow(10, partial=False), key="key", aggregates={"n": Sum("n")}))],
        sums_of_tens,
    ),
    bolt_case("Bolt", 700_000, Increment),
    bolt_case("Bolt, manual acks", 300_000, IncrementAndAck),
    bolt_case("Bolt, async", 100_000, IncrementAsync),
    bolt_case("Bolt, 1% fail once", 300_000, FailSomeOnce),
    Case(
        "Bolt, 1% dead letters",
        300_000,
        lambda: [Step(RefuseSome())],
        lambda rows: (n for n in incremented(rows) if n % 100 != 51),
    ),
    Case("Bolt, with state", 300_000, lambda: [Step(CountInState())], counts_so_far),
    two_streams_case("to one Bolt", 300_000, Increment()),
    two_streams_case("to one BatchBolt", 50_000, IncrementBatch()),
    two_streams_case("to one Map", 300_000, increment_map()),
    two_streams_case("above an ordered Bolt", 20_000, Increment(), IncrementInOrder()),
    bolt_case("BatchBolt", 300_000, IncrementBatch),
    bolt_case("Ten Bolts in a chain", 100_000, Increment, times=10),
    bolt_case("Ten Maps in a chain", 250_000, increment_map, times=10),
]
