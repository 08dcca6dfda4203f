"""What a topic and a filter may be, and which topics a filter matches."""

import re
from itertools import zip_longest

_SHARE = re.compile(r"\$share/[^/+#]+/")
_FILTER = re.compile(r"(?:(?:[^/+#]*|\+)/)*(?:[^/+#]*|\+|#)")
# A broker answers one of these by hanging up, which would look like an outage that never ends.
_NONCHARACTERS = "".join(chr(plane << 16 | low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
_FORBIDDEN = re.compile(f"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NONCHARACTERS}]")
_MOST_BYTES = 65_535
_MOST_LEVELS = 200  # Mosquitto's limit.


def fault_in_topic(topic: str) -> str | None:
    return "it has a wildcard" if "+" in topic or "#" in topic else _fault_in_text(topic)


def fault_in_filter(filter: str) -> str | None:
    if not _FILTER.fullmatch(filter):
        return "+ stands for one whole level and # for all that follow, as in 'home/+/lamp/#'"
    if is_shared(filter) and not _SHARE.match(filter):
        return "a shared one is like '$share/group/home/#'"
    return _fault_in_text(unshared(filter))


def is_shared(filter: str) -> bool:
    return filter.startswith("$share/")


def unshared(filter: str) -> str:
    return filter.split("/", 2)[-1] if is_shared(filter) else filter


def matches(filter: str, topic: str) -> bool:
    wanted, levels = unshared(filter).split("/"), topic.split("/")
    if topic.startswith("$") and wanted[0] in ("+", "#"):
        return False
    if wanted[-1] == "#":
        wanted, levels = wanted[:-1], levels[: len(wanted) - 1]
    return len(wanted) == len(levels) and all(it in ("+", levels[at]) for at, it in enumerate(wanted))


def may_overlap(filter: str, other: str) -> bool:
    """False only if no topic matches both."""
    for levels in zip_longest(unshared(filter).split("/"), unshared(other).split("/")):
        if "#" in levels:
            return True
        if None in levels or ("+" not in levels and levels[0] != levels[1]):
            return False
    return True


def _fault_in_text(text: str) -> str | None:
    if not text:
        return "it is empty"
    if found := _FORBIDDEN.search(text):
        return f"it has the character U+{ord(found[0]):04X}"
    if len(text.encode()) > _MOST_BYTES or text.count("/") >= _MOST_LEVELS:
        return f"it is longer than {_MOST_BYTES:,} bytes or {_MOST_LEVELS} levels"
    return None
