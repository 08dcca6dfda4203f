"""A rule of each kind: a filter, one with a history and one with a window."""

from itertools import batched, pairwise

from benchmarks.cases.case import Case, Step, as_json, n_in, payloads
from bolts import Map, Rule


def rule_case(name, records, sql, loop):
    return Case(
        f"Rule, {name}",
        records,
        lambda: [Step(Rule(sql)), Step(Map(lambda t: [t.row["n"]], ["n"]))],
        lambda rows: loop(n_in(value for (value,) in rows)),
        ["value"],
        payloads(lambda n: as_json(f"key-{n}", n)),
    )


CASES = [
    rule_case("a filter", 700_000, "SELECT n FROM demo WHERE n > 800", lambda ns: (n for n in ns if n > 800)),
    rule_case(
        "lag",
        300_000,
        "SELECT n FROM demo WHERE n > lag(n)",
        lambda ns: (n for earlier, n in pairwise(ns) if n > earlier),
    ),
    rule_case(
        "a window",
        300_000,
        "SELECT sum(n) AS n FROM demo GROUP BY CountWindow(100)",
        lambda ns: map(sum, batched(ns, 100, strict=True)),
    ),
]
