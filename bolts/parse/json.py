"""The bolt that parses JSON payloads."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import repeat
from operator import is_
from typing import Any

from msgspec.json import Decoder

from bolts.parse.json_messages import decode, screen
from bolts.parse.json_records import RecordReader
from bolts.parse.parser import Parser
from bolts.parse.schema import read_schema
from topology.api.columns import Transformed
from topology.api.context import Context
from topology.api.errors import BadRecord
from topology.api.tuples import Rows

_ANYTHING = Decoder()


class ParseJson(Parser):
    """Parses the field `value` into the fields of `schema`, or with no schema into one field, `data`.

    The input fields in `keep` follow them. A message that does not fit becomes a dead letter.
    """

    _name = ""

    def __init__(self, schema: Mapping[str, Any] | None = None, keep: Sequence[str] = ()) -> None:
        super().__init__(None if schema is None else read_schema(schema), keep)

    def prepare(self, context: Context) -> None:
        self._name = context.component

    def parse(self, rows: Rows) -> Transformed:
        payloads, refused = screen(rows.column("value"))
        parsed = self._reader.read(payloads) if self._reader else _read_whole(payloads)
        parsed.errors |= refused
        return parsed

    @cached_property
    def _reader(self) -> RecordReader | None:
        """Made on first use, since a decoder cannot be copied to each task."""
        return RecordReader(self._schema, self._name) if self._schema else None


def _read_whole(payloads: Sequence[bytes]) -> Transformed:
    documents, parents, errors = decode(_ANYTHING, payloads)
    if any(map(is_, documents, repeat(None))):
        nulls = [int(at) for at, document in zip(parents, documents, strict=True) if document is None]
        errors |= {at: BadRecord("the message is null.") for at in nulls}
    return Transformed([documents], parents, errors)
