"""Reads the window in GROUP BY."""

from collections.abc import Sequence

from bolts.rules.errors import SqlError
from bolts.rules.language.calls import check_count
from bolts.rules.language.syntax import Call, Literal, Name, Node
from bolts.windows.shapes import CountWindow, Hopping, Session, Shape, Sliding, Tumbling
from topology.api.errors import suggest

MAX_HOPS = 10_000

_MILLISECONDS = {"ms": 1, "ss": 1000, "mi": 60_000, "hh": 3_600_000, "dd": 86_400_000}
_LONGEST = 3660 * _MILLISECONDS["dd"]
_NAMES = ("TumblingWindow", "HoppingWindow", "SlidingWindow", "SessionWindow", "CountWindow")
_COUNTS = dict(zip(map(str.lower, _NAMES), [(2, 2), (3, 3), (2, 3), (3, 3), (1, 2)], strict=True))


def split_group_by(nodes: Sequence[Node]) -> tuple[list[Node], Call | None]:
    """The keys and the window."""
    windows = [node for node in nodes if isinstance(node, Call) and "wind" in node.name]
    for window in windows:
        if window.name == "statewindow":
            raise SqlError(f"StateWindow is not supported. There are {', '.join(_NAMES)}.", window.at)
        if window.name not in _COUNTS:
            raise SqlError(f"there is no window {window.name!r}. {suggest(window.name, _NAMES)}", window.at)
    if len(windows) > 1:
        raise SqlError("a rule can have only one window.", windows[1].at)
    if nodes and not windows:
        raise SqlError("GROUP BY needs a window, such as TumblingWindow(ss, 10).", nodes[0].at)
    return [node for node in nodes if node not in windows], windows[0] if windows else None


def shape_of(window: Call, is_event_time: bool) -> Shape:
    fewest, most = _COUNTS[window.name]
    check_count(window, range(fewest, most + 1))
    if window.partition or (window.when and window.name != "slidingwindow"):
        raise SqlError("only SlidingWindow takes OVER, and only OVER (WHEN ...).", window.at)
    if window.name == "countwindow":
        if is_event_time:
            raise SqlError("CountWindow cannot be used with event time.", window.at)
        size, *every = _with_short_step(window, [_whole(node, 1, 10**9) for node in window.arguments])
        return CountWindow(size, *every, partial=False)
    unit, *lengths = window.arguments
    scale = _scale(unit)
    least = [1, 0 if window.name == "slidingwindow" else 1]
    counts = [_whole(node, low, _LONGEST // scale) for node, low in zip(lengths, least, strict=False)]
    first, *second = (count * scale / 1000 for count in counts)
    match window.name:
        case "tumblingwindow":
            return Tumbling(first, empty=not is_event_time)
        case "hoppingwindow":
            size, hop = _with_short_step(window, counts)
            if size > MAX_HOPS * hop:
                raise SqlError(f"each row would be in more than {MAX_HOPS:,} windows.", lengths[1].at)
            return Hopping(first, second[0], empty=not is_event_time)
        case "slidingwindow":
            return Sliding(first, delay=sum(second))
    return Session(second[0], longest=first)


def _scale(unit: Node) -> int:
    name = unit.name if isinstance(unit, Name) else ""
    if name.lower() not in _MILLISECONDS:
        raise SqlError(f"a window's unit comes first, and is one of {', '.join(_MILLISECONDS)}.", unit.at)
    return _MILLISECONDS[name.lower()]


def _whole(node: Node, least: int, most: int) -> int:
    if not isinstance(node, Literal) or type(node.value) is not int or not least <= node.value <= most:
        raise SqlError(f"expected a whole number from {least} to {most:,}.", node.at)
    return node.value


def _with_short_step(window: Call, size_and_step: list[int]) -> list[int]:
    if size_and_step[-1] > size_and_step[0]:
        raise SqlError(
            "the window would skip rows. Its size comes first, then its step.", window.arguments[-1].at
        )
    return size_and_step
