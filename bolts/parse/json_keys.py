"""Finds a field in many JSON objects at once, whatever the case of its key, and along a path."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import repeat

from msgspec import Raw
from msgspec.json import Decoder

from bolts.parse.schema import fold
from topology.api.columns import Errors, apply_each

JsonObject = dict[str, Raw]

MISSING = Raw(b"null")
"""Stands for a key that is absent. It reads as null, and is told from one by its identity."""

_decode_parent = Decoder(JsonObject | None).decode


class Objects:
    """JSON objects whose values are still text, and the paths that will be asked of them."""

    def __init__(self, objects: Sequence[JsonObject], paths: Collection[str]) -> None:
        self._objects = objects
        self._paths = paths
        self._asked = {*paths, *(path.partition(".")[0] for path in paths)}
        self._spellings: dict[str, list[str]] = {}
        for key in set[str]().union(*objects):
            self._spellings.setdefault(fold(key), []).append(key)
        self._children: dict[str, tuple[Objects, Errors]] = {}

    def find(self, path: str) -> tuple[list[Raw], Errors]:
        """Each object's value at `path`. A key that itself has the dots comes before a nested one."""
        head, dot, rest = path.partition(".")
        if not dot:
            return self._values(path)
        children, parent_errors = self._child(head)
        nested, errors = children.find(rest)
        errors |= parent_errors
        if fold(path) not in self._spellings:
            return nested, errors
        flat, flat_errors = self._values(path)
        values = [inner if whole is MISSING else whole for whole, inner in zip(flat, nested, strict=True)]
        return values, {at: error for at, error in errors.items() if flat[at] is MISSING} | flat_errors

    def _values(self, name: str) -> tuple[list[Raw], Errors]:
        # A key that is exactly another field's name belongs to that field.
        keys = [key for key in self._spellings.get(fold(name), ()) if key == name or key not in self._asked]
        rivals = [other for other in self._asked if other != name and fold(other) == fold(name)]
        if len(keys) > 1 or rivals:
            return apply_each(partial(_choose, name, keys, rivals), self._objects, MISSING)
        return list(map(dict.get, self._objects, repeat(keys[0] if keys else name), repeat(MISSING))), {}

    def _child(self, name: str) -> tuple[Objects, Errors]:
        if name not in self._children:
            values, errors = self._values(name)
            objects, misfits = apply_each(_decode_parent, values)
            errors |= dict.fromkeys(misfits, ValueError(f"cannot be read, since {name!r} is not an object"))
            paths = [path.removeprefix(f"{name}.") for path in self._paths if path.startswith(f"{name}.")]
            self._children[name] = Objects([each or {} for each in objects], paths), errors
        return self._children[name]


def _choose(name: str, keys: Sequence[str], rivals: Sequence[str], record: JsonObject) -> Raw:
    if name in record:
        return record[name]
    present = sorted(record.keys() & keys)
    if len(present) > 1:
        raise ValueError(f"is ambiguous: the message has both {present[0]!r} and {present[1]!r}")
    if present and rivals:
        raise ValueError(f"is ambiguous: the key {present[0]!r} may also mean {rivals[0]!r}")
    return record[present[0]] if present else MISSING
