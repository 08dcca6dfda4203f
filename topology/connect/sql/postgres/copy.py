"""Values as PostgreSQL reads them, and COPY's text format."""

from collections.abc import Iterator
from typing import Any

from topology.api.tuples import Column
from topology.connect.sql import kinds
from topology.connect.sql.delimited import escaped, lines, scalars
from topology.connect.sql.tables import Load

_NULL = r"\N"
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
# The server stores one chunk while the next is being written.
_ROWS_PER_CHUNK = 1000


def chunks(load: Load) -> Iterator[bytes]:
    for first in range(0, len(load), _ROWS_PER_CHUNK):
        columns = zip(load.columns, load.values, strict=True)
        yield lines(
            [_fields(it.kind, values[first : first + _ROWS_PER_CHUNK]) for it, values in columns], "\t"
        )


def as_text(value: Any) -> str | None:
    match value:
        case None:
            return None
        case bytes():
            return rf"\x{value.hex()}"
        case list():
            return "{" + ",".join(map(_item, value)) + "}"
        case _:
            return str(value)


def _item(value: Any) -> str:
    text = as_text(value)
    return "NULL" if text is None else '"' + text.replace("\\", r"\\").replace('"', r"\"") + '"'


def _fields(kind: kinds.Kind, values: Column) -> Column:
    if isinstance(kind, kinds.Binary | kinds.Array):
        values = list(map(as_text, values))
    elif not isinstance(kind, kinds.Text | kinds.Json):
        return scalars(values, _NULL)
    texts = escaped(values, _ESCAPES)
    return texts if all(texts) else [_NULL if text is None else text for text in texts]
