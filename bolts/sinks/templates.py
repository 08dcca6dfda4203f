"""Topics, routing keys and URLs that are filled in from a tuple, as in "alerts/{SensorID}"."""

import re
from collections.abc import Callable, Sequence
from itertools import repeat

from bolts.sinks.payloads import as_text, read_field
from topology.api.columns import Errors
from topology.api.errors import GraphError
from topology.api.tuples import Rows
from topology.connect.settings import REFERENCE, expand

_FIELD = re.compile(r"(?<!\$)\{([^{}]+)\}")


class Template:
    """`{field}` is a tuple's value, and `${NAME}` is from the environment. A value is never expanded."""

    def __init__(self, owner: str, text: str, escape: Callable[[str], str] = str) -> None:
        """`escape` gets each value's text. It may refuse one with a `ValueError` like "it has a slash"."""
        pieces = _FIELD.split(text) if isinstance(text, str) else ["{"]
        self.text = text
        self.literals, self.fields = pieces[::2], pieces[1::2]
        self._escape = escape
        if any(re.search("[{}]", REFERENCE.sub("", literal)) for literal in self.literals):
            raise GraphError(f'{owner} is text, with any field in braces, as in "alerts/{{SensorID}}".')

    def expanded(self) -> list[str]:
        """The literal parts with their references filled in."""
        return list(map(expand, self.literals))

    def fill(self, rows: Rows) -> tuple[Sequence[str], Errors]:
        first, *literals = self.expanded()
        texts = [first] * len(rows)
        errors: Errors = {}
        for field, literal in zip(self.fields, literals, strict=True):
            values, faults = read_field(rows, field, self._text_of, "")
            texts = list(map("".join, zip(texts, values, repeat(literal))))
            errors = faults | errors
        return texts, errors

    def _text_of(self, value: object) -> str:
        return self._escape(as_text(value))
