"""Small graphs that each try one component or one kind of input, and a hand-written loop for each."""

from importlib import import_module

LOCAL = ["steps", "windows", "rules", "routes", "edges", "tables"]
GROUPS = [*LOCAL, "duck", "postgres", "vertica", "cassandra", "kafka", "mqtt", "amqp", "http", "iothub"]


def cases_in(group):
    """A job imports only its own group, so that no other driver adds to its memory."""
    return {case.name: case for case in import_module(f"benchmarks.cases.{group}").CASES}
