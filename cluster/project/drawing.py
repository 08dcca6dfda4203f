"""A described graph, as Mermaid or DOT."""

import re
from collections.abc import Iterator
from typing import Any


def as_mermaid(graph: dict[str, Any]) -> str:
    def quoted(text: str) -> str:
        escaped = re.sub(r'["#<>&`|]', lambda found: f"#{ord(found[0])};", text)
        return '"' + escaped.replace("\n", "<br>") + '"'

    lines = ["flowchart LR"]
    for id, label, is_spout in _nodes(graph):
        lines.append(f"  {id}([{quoted(label)}])" if is_spout else f"  {id}[{quoted(label)}]")
    lines += [f"  {source} -->|{quoted(label)}| {target}" for source, target, label in _edges(graph)]
    return "\n".join(lines)


def as_dot(graph: dict[str, Any]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    lines = [f"digraph {quoted(graph['name'])} {{", "  rankdir=LR;"]
    for id, label, is_spout in _nodes(graph):
        lines.append(f"  {id} [label={quoted(label)}, shape={'ellipse' if is_spout else 'box'}];")
    lines += [f"  {source} -> {target} [label={quoted(label)}];" for source, target, label in _edges(graph)]
    return "\n".join([*lines, "}"])


def _nodes(graph: dict[str, Any]) -> Iterator[tuple[str, str, bool]]:
    for at, each in enumerate(graph["components"]):
        times = f" x{each['parallelism']}" if each["parallelism"] > 1 else ""
        yield f"n{at}", f"{each['name']}\n{each['class']}{times}", each["kind"] == "spout"


def _edges(graph: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    ids = {each["name"]: f"n{at}" for at, each in enumerate(graph["components"])}
    for each in graph["components"]:
        for edge in each["inputs"]:
            stream = "" if edge["stream"] == "default" else f"{edge['stream']}: "
            keys = f"({', '.join(edge['keys'])})" if edge["keys"] else ""
            yield ids[edge["source"]], ids[each["name"]], f"{stream}{edge['grouping']}{keys}"
