"""From a stream's messages to the records that its rules read. They are parsed once for all rules."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from msgspec.json import Decoder

from bolts.flatten import flatten
from bolts.parse.csv import ParseCsv
from bolts.parse.json_messages import decode, screen
from bolts.parse.parser import merge, payload_bytes
from bolts.parse.schema import fold
from bolts.rules.errors import show
from bolts.rules.language import types
from bolts.rules.language.compiler import Plan
from bolts.rules.language.program import Input, Origin
from bolts.rules.schemas import record_type
from bolts.rules.streams import StreamDefinition
from topology.api.columns import Errors, Transformed, apply_each
from topology.api.errors import BadRecord, GraphError
from topology.api.tuples import Column, Rows, Stream

PAYLOAD = "value"

_ANYTHING = Decoder()


class Records:
    """The records in some messages. A message may hold any number of them."""

    def __init__(self, messages: Rows, parsed: Transformed, now: int) -> None:
        [records] = parsed.columns or [[]]
        parents = np.arange(len(records)) if parsed.parents is None else np.asarray(parsed.parents)
        if parsed.errors:
            kept = np.flatnonzero(~np.isin(parents, list(parsed.errors)))
            records, parents = [records[at] for at in kept.tolist()], parents[kept]
        self.messages = messages
        self.parents = parents
        """Each record's message."""
        self.errors = parsed.errors
        """Why messages could not be read."""
        self._records: Sequence[dict[str, Any]] = records
        self._now = now
        self._columns: dict[Input, Column] = {}

    def __len__(self) -> int:
        return len(self._records)

    def record(self, at: int) -> dict[str, Any]:
        return self._records[at]

    def place(self, at: int) -> int:
        """Which record of its message it is."""
        return at - int(self.parents.searchsorted(self.parents[at]))

    def has_siblings(self, at: int) -> bool:
        return bool(self.place(at) or (at + 1 < len(self) and self.place(at + 1)))

    def read(self, input: Input) -> Column:
        if input not in self._columns:
            self._columns[input] = self._extract(input)
        return self._columns[input]

    def _extract(self, input: Input) -> Column:
        match input.origin:
            case Origin.NOW:
                return [self._now] * len(self)
            case Origin.META:
                return list(map(self._metadata(input.name).__getitem__, self.parents.tolist()))
        return self._records

    def _metadata(self, name: object) -> Column:
        """One field of each message, or with no name a dict of all."""
        fields = dict(zip(self.messages.stream.fields, self.messages.columns, strict=True))
        del fields[PAYLOAD]
        if name is None:
            return [{key: column[at] for key, column in fields.items()} for at in range(len(self.messages))]
        alike = (column for key, column in fields.items() if fold(key) == fold(name))
        return next(alike, [None] * len(self.messages))


class Reader:
    def __init__(self, stream: StreamDefinition, plans: Collection[Plan]) -> None:
        self._schema = stream.schema
        regular = _regular_type(stream, plans)
        self._decoder = Decoder(regular) if regular else None
        self._parse = {"json": self._json, "binary": self._binary, "delimited": self._delimited}[
            stream.format
        ]
        if stream.schema and stream.format == "delimited":
            cells = {name: _cell_type(type) | None for name, type in stream.schema.columns.items()}
            self._csv = ParseCsv(cells, delimiter=stream.options.get("DELIMITER", ","))

    def read(self, messages: Rows, now: float) -> Records:
        return Records(messages, self._parse(messages), int(now * 1000))

    def _json(self, messages: Rows) -> Transformed:
        payloads, refused = screen(messages.column(PAYLOAD))
        parsed = self._regular_json(self._decoder, payloads) if self._decoder else self._any_json(payloads)
        parsed.errors |= refused
        return parsed

    def _regular_json(self, decoder: Decoder[Any], payloads: Sequence[bytes]) -> Transformed:
        """One object with the right types takes one call. Only the other payloads get a closer look."""
        records, failures = apply_each(decoder.decode, payloads)
        if not failures:
            return Transformed([records])
        others = list(failures)
        regular = Transformed([[record for record in records if record is not None]])
        return merge(
            (regular, np.delete(np.arange(len(records)), others)),
            (self._any_json([payloads[at] for at in others]), np.array(others)),
        )

    def _any_json(self, payloads: Sequence[bytes]) -> Transformed:
        documents, parents, errors = decode(_ANYTHING, payloads)
        records, sources = flatten([each if type(each) is list else [each] for each in documents])
        return self._conformed(records, parents[sources], errors)

    def _binary(self, messages: Rows) -> Transformed:
        [name] = self._schema.columns if self._schema else ["self"]
        records, errors = apply_each(lambda it: {name: payload_bytes(it, "data")}, messages.column(PAYLOAD))
        return Transformed([records], errors=errors)

    def _delimited(self, messages: Rows) -> Transformed:
        parsed = self._csv.parse(messages)
        records = [
            {name: cell for name, cell in zip(self._csv.outputs, cells, strict=True) if cell is not None}
            for cells in zip(*parsed.columns or (), strict=True)
        ]
        parents = np.arange(len(records)) if parsed.parents is None else np.asarray(parsed.parents)
        return self._conformed(records, parents, parsed.errors)

    def _conformed(self, records: Sequence[Any], parents: Any, errors: Errors) -> Transformed:
        conformed, faults = apply_each(self._conform, records)
        for at, fault in faults.items():
            errors.setdefault(int(parents[at]), fault)
        return Transformed([conformed], parents, errors)

    def _conform(self, record: Any) -> dict[str, Any]:
        if type(record) is not dict:
            raise BadRecord(f"the message holds {show(record)} where a JSON object should be.")
        return self._schema.conform(record) if self._schema else record


def require_payloads(inputs: Sequence[Stream]) -> None:
    for stream in inputs:
        if PAYLOAD not in stream.fields:
            raise GraphError(
                f"it parses the field {PAYLOAD!r}, which {stream.source!r} does not emit. "
                "Subscribe it to the spout itself, with no parser between."
            )


def _regular_type(stream: StreamDefinition, plans: Collection[Plan]) -> Any:
    """With no schema to check, the columns that no rule reads need not be made."""
    if stream.schema:
        return record_type(stream.schema.columns, is_strict=stream.schema.is_strict)
    if any(plan.columns is None for plan in plans):
        return dict
    return record_type({name: types.ANY for plan in plans for name in plan.columns or ()}) or dict


def _cell_type(declared: types.Type) -> Any:
    return str if declared in (types.DATETIME, types.BYTEA) else type(declared.example)
