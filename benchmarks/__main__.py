"""python -m benchmarks [NAME ...]"""

from argparse import ArgumentParser
from importlib import import_module

from benchmarks.harness import options

GROUPS = {
    "peers": ["throughput", "postgres", "words", "aggregate", "memory", "latency", "startup", "chart"],
    "parts": ["wide", "scaling", "recovery", "state", "rules", "windows", "metrics"],
    "connectors": ["sql", "sql_kafka", "mqtt", "amqp", "cassandra"],
}
NAMES = [name for group in GROUPS.values() for name in group]


def main():
    parser = ArgumentParser("python -m benchmarks", description="Runs the named benchmarks, or all.")
    groups = "; ".join(f"{group} ({', '.join(names)})" for group, names in GROUPS.items())
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"a benchmark or a group: {groups}")
    parser.add_argument("--rounds", type=int, help="in place of each benchmark's own number")
    parser.add_argument("--size", type=float, help="a factor on the size of every input, such as 0.1")
    parser.add_argument("--only", metavar="REGEX", help="just the contestants or cases whose names match")
    parser.parse_args(namespace=options)
    names = [name for word in options.names for name in GROUPS.get(word, [word])]
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}. There are: {groups}")
    for name in names or NAMES:
        import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    main()
