"""Status as text. Users' words are printed as they are, never read as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_COUNTERS = ("executed", "emitted", "acked", "failed", "timed_out", "replayed", "dead_lettered")


def printable(text: str) -> str:
    """A payload must not be able to send commands to the terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(it if it.isprintable() or it in "\n\t" else repr(it)[1:-1] for it in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    rows = list(rows)
    numeric = [any(isinstance(row[at], int) for row in rows) for at in range(len(headers))]
    lines = [list(headers), *([f"{it:,}" if isinstance(it, int) else str(it) for it in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, numeric, strict=True)
        ).rstrip()
        for line in lines
    )


def components_table(components: Mapping[str, Any]) -> str:
    return table(
        ["component", "tasks", *(name.replace("_", " ") for name in _COUNTERS), "pending", ""],
        (
            [
                name,
                each["tasks"],
                *(each["counters"][counter] for counter in _COUNTERS),
                each["pending"] + each["queued"],
                ", ".join(f"{gauge} {value:,.0f}" for gauge, value in each["gauges"].items()),
            ]
            for name, each in components.items()
        ),
    )


def status_text(view: Mapping[str, Any]) -> str:
    health = "healthy" if view["healthy"] else "unhealthy"
    letters = f", {counted(view['dead_letters'], 'dead letter')}" if view["dead_letters"] else ""
    heading = f"{view['name']}: {view['state']}, {health}, {view['guarantee'].replace('_', ' ')}{letters}"
    parts = ["\n  ! ".join([heading, *view["problems"]])]
    if view["components"]:
        parts.append(components_table(view["components"]))
    if view["workers"]:
        rows = (
            [it["index"], it["host"] or "-", str(it["pid"] or "-"), it["restarts"], " ".join(it["tasks"])]
            for it in view["workers"]
        )
        parts.append(table(["worker", "host", "pid", "restarts", "tasks"], rows))
    for name, each in view["components"].items():
        if each["last_error"]:
            parts.append(f"Last error in {name!r}: {each['last_error']}\n{each['last_traceback'] or ''}")
        parts += [f"Task {task} of {name!r} is stuck at:\n{stack}" for task, stack in each["stuck"].items()]
    for worker in view["workers"]:
        if fault := worker["last_fault"]:
            parts.append(f"Worker {worker['index']} last stopped: {fault['message']}\n{fault['traceback']}")
    if fault := view["fault"]:
        what = "It failed" if view["state"] == "failed" else "The last change was undone"
        parts.append(f"{what}: {fault['message']}\n{fault['traceback']}")
    return printable("\n\n".join(part.rstrip() for part in parts))
