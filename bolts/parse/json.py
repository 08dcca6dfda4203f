"""The bolt that parses JSON payloads."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np
from msgspec.json import Decoder

from bolts.parse.json_messages import decode, screen
from bolts.parse.json_records import RecordReader
from bolts.parse.schema import read_schema
from topology.api.columns import ColumnBolt, Transformed
from topology.api.components import Contents, Outputs
from topology.api.errors import BadRecord, GraphError, suggest
from topology.api.tuples import Column, Rows, Stream
from topology.engine.codec import SCALARS

_ANYTHING = Decoder()


class ParseJson(ColumnBolt):
    """Parses the field `value` into the fields of `schema`, or with no schema into one field, `data`.

    The input fields in `keep` follow them. A message that does not fit becomes a dead letter.
    """

    def __init__(self, schema: Mapping[str, Any] | None = None, keep: Sequence[str] = ()) -> None:
        self._schema = None if schema is None else read_schema(schema)
        if not isinstance(keep, list | tuple) or not all(isinstance(field, str) for field in keep):
            raise GraphError(f'ParseJson: keep is a list of input fields, such as ["topic"], not {keep!r}.')
        self._keep = tuple(keep)
        self.outputs = (*(self._schema or ["data"]), *keep)
        for field in keep:
            if self.outputs.count(field) > 1:
                raise GraphError(f"ParseJson would emit two fields named {field!r}. Take one out of keep.")

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            for field in ("value", *self._keep):
                if field not in stream.fields:
                    raise GraphError(
                        f"it reads the field {field!r}, which {stream.source!r} does not emit. "
                        f"{suggest(field, stream.fields)}"
                    )
        return self.outputs

    def transform(self, rows: Rows) -> Transformed:
        payloads, refused = screen(rows.column("value"))
        parsed = self._reader.read(payloads) if self._reader else _read_whole(payloads)
        kept = [rows.column(field) for field in self._keep]
        if kept and parsed.parents is not None:
            parents = np.asarray(parsed.parents).tolist()
            kept = [list(map(column.__getitem__, parents)) for column in kept]
        columns = [*(parsed.columns or ()), *kept]
        return Transformed(columns, parsed.parents, parsed.errors | refused, self._contents(kept))

    @cached_property
    def _reader(self) -> RecordReader | None:
        """Made on first use, since a decoder cannot be copied to each task."""
        return RecordReader(self._schema) if self._schema else None

    def _contents(self, kept: Sequence[Column]) -> Contents:
        if not all(SCALARS.issuperset(map(type, column)) for column in kept):
            return Contents.ANY
        if self._schema and all(kind.is_scalar for kind in self._schema.values()):
            return Contents.SCALARS
        return Contents.SENDABLE


def _read_whole(payloads: Sequence[bytes]) -> Transformed:
    documents, parents, errors = decode(_ANYTHING, payloads)
    if any(map(is_, documents, repeat(None))):
        nulls = [int(at) for at, document in zip(parents, documents, strict=True) if document is None]
        errors |= {at: BadRecord("the message is null.") for at in nulls}
    return Transformed([documents], parents, errors)
