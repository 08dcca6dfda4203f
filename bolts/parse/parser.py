"""What the parsing bolts share: the payload's field, the kept fields, and putting results in order."""

import reprlib
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from bolts.parse.schema import Kind
from topology.api.columns import ColumnBolt, Transformed
from topology.api.components import Contents, Outputs
from topology.api.errors import BadRecord, GraphError, suggest
from topology.api.tuples import Column, Rows, Stream
from topology.engine.codec import SCALARS

EMPTY = "the message is empty."


class Parser(ColumnBolt):
    """Emits the schema's fields, or with no schema `data`, and then the input fields in `keep`."""

    def __init__(self, schema: Mapping[str, Kind] | None, keep: Sequence[str]) -> None:
        name = type(self).__name__
        if not isinstance(keep, list | tuple) or not all(isinstance(field, str) for field in keep):
            raise GraphError(f'{name}: keep is a list of input fields, such as ["topic"], not {keep!r}.')
        self._schema = schema
        self._keep = tuple(keep)
        self.outputs = (*(schema or ["data"]), *keep)
        for field in keep:
            if self.outputs.count(field) > 1:
                raise GraphError(f"{name} would emit two fields named {field!r}. Take one out of keep.")

    def parse(self, rows: Rows) -> Transformed:
        raise NotImplementedError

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
        parsed = self.parse(rows)
        kept = [rows.column(field) for field in self._keep]
        if kept and parsed.parents is not None:
            parents = np.asarray(parsed.parents).tolist()
            kept = [list(map(column.__getitem__, parents)) for column in kept]
        columns = [*(parsed.columns or ()), *kept] if kept else parsed.columns
        return Transformed(columns, parsed.parents, parsed.errors, self._contents(kept))

    def _contents(self, kept: Sequence[Column]) -> Contents:
        if not all(SCALARS.issuperset(map(type, column)) for column in kept):
            return Contents.ANY
        if self._schema and all(kind.is_scalar for kind in self._schema.values()):
            return Contents.SCALARS
        return Contents.SENDABLE


def payload_bytes(payload: object, format: str) -> bytes:
    if payload is None:
        raise BadRecord("the field 'value' is null, so there is no message to parse.")
    if not isinstance(payload, str | bytes | bytearray):
        raise BadRecord(f"the field 'value' holds {reprlib.repr(payload)}, not {format} as bytes or text.")
    return payload.encode(errors="surrogatepass") if isinstance(payload, str) else bytes(payload)


def merge(*parts: tuple[Transformed, Any]) -> Transformed:
    """Puts results back in the order of their payloads. Each comes with the numbers of those it read."""
    parents: Any = np.concatenate([read if it.parents is None else read[it.parents] for it, read in parts])
    order = parents.argsort(kind="stable")
    errors = {int(read[at]): error for it, read in parts for at, error in it.errors.items()}
    columns = [
        np.fromiter(chain.from_iterable(pieces), object, len(order))[order].tolist()
        for pieces in zip(*(it.columns or () for it, _ in parts), strict=True)
    ]
    return Transformed(columns, parents[order], errors)
