"""A column's `sourcePath`: one key, or a way down through objects and arrays such as gps.track[0].lat"""

import re
from dataclasses import dataclass
from typing import Self

_STEP = re.compile(r"""\.([^.\[\]]+)|\[([0-9]{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]""")


@dataclass(frozen=True)
class Path:
    text: str
    """A top-level key that is exactly this comes before `steps`."""
    steps: tuple[str | int, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Text that is not a well-formed path can still be a key, such as "speed [km/h]"."""
        rest = text[1:] if text.startswith(("$.", "$[")) else text if text.startswith("[") else f".{text}"
        found = list(_STEP.finditer(rest))
        if sum(len(step[0]) for step in found) < len(rest):
            if text.startswith(("$.", "$[")) or "[*]" in text:
                raise ValueError("a path has only keys and indexes, as in gps.track[0].lat or a['b.c'].")
            return cls(text, (text,))
        return cls(text, tuple(int(it[2]) if it[2] else it[1] or it[3] or it[4] or "" for it in found))
