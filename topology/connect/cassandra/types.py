"""CQL types. Statements get a type only as `str` writes it from its parts, never as it was typed."""

import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

from topology.api.errors import suggest

SCALARS = (
    *("text", "ascii", "blob", "boolean", "inet", "uuid", "timeuuid"),
    *("tinyint", "smallint", "int", "bigint", "varint", "float", "double", "decimal"),
    *("timestamp", "date", "time", "duration"),
)
_COLLECTIONS = ("list", "set", "map")
_FORMS = {
    "list": "list<text>",
    "set": "set<text>",
    "map": "map<text, int>",
    "tuple": "tuple<double, double>",
    "vector": "vector<float, 3>",
    "frozen": "frozen<list<text>>",
}
_LONGEST = 500
_TOKEN = re.compile(r'"(?:[^"]|"")+"|\w+|\S')


@dataclass(frozen=True)
class CqlType:
    name: str
    items: tuple[CqlType, ...] = ()
    frozen: bool = False
    """Only a collection says so. Other types are always stored whole."""
    dimension: int = 0

    def __str__(self) -> str:
        parts = [*self.items, self.dimension] if self.dimension else self.items
        written = f"{self.name}<{', '.join(map(str, parts))}>" if parts else self.name
        return f"frozen<{written}>" if self.frozen else written

    @property
    def can_be_a_key(self) -> bool:
        return not self.is_open_collection and not self.holds("duration")

    @property
    def is_open_collection(self) -> bool:
        return self.name in _COLLECTIONS and not self.frozen

    def holds(self, name: str) -> bool:
        return self.name == name or any(item.holds(name) for item in self.items)


def parse_type(text: str, user_types: Collection[str] = ()) -> CqlType:
    """Two spellings of one type give equal results. A `ValueError` says what is wrong."""
    if len(text) > _LONGEST:
        raise ValueError(f"a type has at most {_LONGEST} characters.")
    tokens = deque(_TOKEN.findall(text))
    parsed = _take_type(tokens, user_types, frozen=False)
    if tokens:
        raise ValueError(f"{tokens[0]!r} follows the type {parsed}, where nothing may.")
    return parsed


def _take_type(tokens: deque[str], user_types: Collection[str], *, frozen: bool) -> CqlType:
    word = tokens.popleft() if tokens else ""
    name = word[1:-1].replace('""', '"') if word.startswith('"') else word.lower()
    if name in (*SCALARS, "varchar", *user_types):
        return CqlType("text" if name == "varchar" else name)
    if name not in _FORMS:
        hint = "Counters cannot be inserted." if name == "counter" else suggest(word, [*SCALARS, *_FORMS])
        raise ValueError(f"{word!r} is not a type that can be stored. {hint}")

    def take(pattern: str) -> str:
        if not tokens or not re.fullmatch(pattern, tokens[0]):
            raise ValueError(f"a {name} type is written like {_FORMS[name]}.")
        return tokens.popleft()

    def take_item(after: str) -> CqlType:
        take(after)
        return _take_type(tokens, user_types, frozen=frozen or name not in _COLLECTIONS)

    items, dimension = [take_item("<")], 0
    if name == "vector":
        take(",")
        dimension = int(take("[1-9][0-9]{0,3}"))
    while (name == "map" and len(items) < 2) or (name == "tuple" and tokens and tokens[0] == ","):
        items.append(take_item(","))
    take(">")
    if loose := next((item for item in items if item.is_open_collection), None):
        raise ValueError(f"a collection inside another must be frozen: write frozen<{loose}>.")
    if name == "frozen":
        return items[0]
    return CqlType(name, tuple(items), frozen and name in _COLLECTIONS, dimension)
