"""Each grouping, into tasks that do next to nothing."""

from functools import partial

from benchmarks.cases.case import Case, Step, each_n, even_keys, numbered, skewed_keys
from benchmarks.cases.steps import Increment, incremented
from bolts import Filter
from topology import Bolt

TASKS = 4


class Direct(Bolt):
    outputs = ["key", "n"]

    def prepare(self, context):
        self.tasks = context.tasks("step1")

    def execute(self, tup):
        self.emit([tup.key, tup.n], task=self.tasks[tup.n % TASKS])


def passing(grouping, *arguments, tasks=TASKS):
    return Step(Filter(lambda t: True), tasks, grouping, arguments)


def dealt_by_key(rows):
    queues = [[] for _ in range(TASKS)]
    for key, n in rows:
        queue = queues[hash(key) % TASKS]
        queue.append(n)
        if len(queue) == 1000:
            yield from queue
            queue.clear()
    for queue in queues:
        yield from queue


def keyed_case(name, grouping, keys, tasks=TASKS):
    steps = [passing(grouping, "key", tasks=tasks)]
    return Case(name, 1_000_000, lambda: steps, dealt_by_key, columns=numbered(keys))


CASES = [
    *(
        Case(f"{grouping}_grouping", 2_000_000, lambda grouping=grouping: [passing(grouping)], each_n)
        for grouping in ("shuffle", "local_or_shuffle", "none", "global")
    ),
    Case(
        "all_grouping",
        500_000,
        lambda: [passing("all")],
        lambda rows: (n for _, n in rows for _ in range(TASKS)),
    ),
    Case("direct_grouping", 300_000, lambda: [Step(Direct()), passing("direct")], dealt_by_key),
    Case(
        "custom_grouping", 500_000, lambda: [passing("custom", lambda t, to: to[t.n % TASKS])], dealt_by_key
    ),
    keyed_case("fields_grouping", "fields", even_keys),
    keyed_case("fields_grouping, skewed keys", "fields", skewed_keys),
    keyed_case("fields_grouping, a million keys", "fields", partial(even_keys, 1_000_000)),
    keyed_case("fields_grouping, 64 tasks", "fields", even_keys, tasks=64),
    keyed_case("partial_key_grouping, skewed keys", "partial_key", skewed_keys),
    Case("64 Bolts, shuffled", 400_000, lambda: [Step(Increment(), 64)], incremented),
    Case("64 Bolts, by key", 400_000, lambda: [Step(Increment(), 64, "fields", ("key",))], incremented),
]
