"""Reads payloads into a schema's columns: the regular ones by a fast decoder, the rest by a thorough one."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw
from msgspec.json import Decoder

from bolts.flatten import flatten
from bolts.parse.json_keys import MISSING, JsonObject, Objects
from bolts.parse.json_messages import decode
from bolts.parse.json_values import native_type, read_column
from bolts.parse.parser import merge
from bolts.parse.schema import Kind
from topology.api.columns import Errors, Transformed, apply_each
from topology.api.errors import BadRecord
from topology.api.tuples import DEFAULT_STREAM, Stream, TupleColumns

_RECORDS = Decoder(JsonObject | list[JsonObject])
# A failed decode costs several good ones, so the first few payloads decide whether to try.
_SAMPLE = 8


class RecordReader:
    def __init__(self, schema: Mapping[str, Kind], component: str) -> None:
        self._schema = schema
        self._stream = Stream(component, DEFAULT_STREAM, tuple(schema))
        self._types = [native_type(kind) for kind in schema.values()]
        self._decoder = self._regular_decoder()

    def read(self, payloads: Sequence[bytes]) -> Transformed:
        if not self._decoder or (len(payloads) > _SAMPLE and _none_fit(self._decoder, payloads[:_SAMPLE])):
            return self._read_irregular(payloads)
        records, failures = apply_each(self._decoder.decode, payloads)
        if not failures:
            return self._read_regular(records)
        irregular = list(failures)
        regular = [record for record in records if record is not None]
        return merge(
            (self._read_regular(regular), np.delete(np.arange(len(records)), irregular)),
            (self._read_irregular([payloads[at] for at in irregular]), np.array(irregular)),
        )

    def _regular_decoder(self) -> Decoder[Any] | None:
        """For one object with every key spelled as declared. An absent key may be there in another case.

        It makes the very tuples that the next bolt gets.
        """
        base = self._stream.tuple_class
        *slots, ticket = base.__struct_fields__
        fields: list[Any] = [*zip(slots, self._types, strict=True), (ticket, None, None)]
        keys = dict(zip(slots, self._schema, strict=True))
        try:
            record = msgspec.defstruct(base.__name__, fields, bases=(base,), rename=keys)
        except ValueError:  # msgspec takes no key with a quote, a backslash or a control character.
            return None
        return Decoder(record, strict=False)

    def _read_regular(self, records: list[Any]) -> Transformed:
        made = TupleColumns(self._stream, records)
        if Raw not in self._types or not records:
            return Transformed(made)
        columns = list(made)
        errors: Errors = {}
        for index, (name, kind) in enumerate(self._schema.items()):
            if self._types[index] is Raw:
                columns[index], faults = read_column(kind, columns[index])
                errors = {at: _bad_field(name, fault) for at, fault in faults.items()} | errors
        return Transformed(columns, errors=errors)

    def _read_irregular(self, payloads: Sequence[bytes]) -> Transformed:
        records, parents, errors = decode(_RECORDS, payloads)
        if list in set(map(type, records)):
            records, documents = flatten([each if type(each) is list else (each,) for each in records])
            parents = parents[documents]
        objects = Objects(records, self._schema)
        columns = []
        for name, kind in self._schema.items():
            values, unfound = objects.find(name)
            column, faults = read_column(kind, values)
            columns.append(column)
            for at, fault in (faults | unfound).items():
                first, end = parents.searchsorted([parents[at], parents[at] + 1])
                record = f" of record {at - first + 1}" if end - first > 1 else ""
                keys = f" The message has {list(records[at])[:20]}." if values[at] is MISSING else ""
                errors.setdefault(int(parents[at]), _bad_field(name, fault, record, keys))
        return Transformed(columns, parents, errors)


def _none_fit(decoder: Decoder[Any], payloads: Sequence[bytes]) -> bool:
    return len(apply_each(decoder.decode, payloads)[1]) == len(payloads)


def _bad_field(name: str, fault: Exception, record: str = "", hint: str = "") -> Exception:
    return BadRecord(f"the field {name!r}{record} {fault}.{hint}")
