"""From a stream's messages to the records that its rules read. They are parsed once for all rules."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, is_typeddict

import numpy as np
from msgspec.json import Decoder

from bolts.flatten import flatten
from bolts.parse.csv import ParseCsv
from bolts.parse.json_messages import decode, screen
from bolts.parse.parser import merge, payload_bytes
from bolts.rules.errors import show
from bolts.rules.language import types
from bolts.rules.language.compiler import Plan
from bolts.rules.running.records import PAYLOAD, Records
from bolts.rules.running.slots import Slots
from bolts.rules.schemas import record_type
from bolts.rules.streams import StreamDefinition
from topology.api.columns import Errors, Transformed, apply_each
from topology.api.errors import BadRecord, GraphError
from topology.api.tuples import Rows, Stream

_ANYTHING = Decoder()


class Reader:
    def __init__(self, stream: StreamDefinition, plans: Collection[Plan]) -> None:
        self._schema = stream.schema
        regular = _regular_type(stream, plans)
        self._format = stream.format
        self._slots = _slots_for(regular, plans)
        self._decoder = Decoder(self._slots.type if self._slots else regular) if regular else None
        if stream.schema and stream.format == "delimited":
            cells = {name: _cell_type(type) | None for name, type in stream.schema.columns.items()}
            self._csv = ParseCsv(cells, delimiter=stream.options.get("DELIMITER", ","))

    def read(self, messages: Rows, now: float) -> Records:
        if self._format == "json":
            payloads, refused = screen(messages.column(PAYLOAD))
            parsed, slots = self._json(payloads)
            parsed.errors |= refused
            return Records(messages, parsed, int(now * 1000), slots)
        parse = self._binary if self._format == "binary" else self._delimited
        return Records(messages, parse(messages), int(now * 1000))

    def _json(self, payloads: Sequence[bytes]) -> tuple[Transformed, Slots | None]:
        """One object with the right types takes one call. Only the other payloads get a closer look."""
        if not self._decoder:
            return self._any_json(payloads), None
        records, failures = apply_each(self._decoder.decode, payloads)
        if not failures:
            return Transformed([records]), self._slots
        others = list(failures)
        records = [record for record in records if record is not None]
        regular = Transformed([self._slots.as_dicts(records) if self._slots else records])
        parsed = merge(
            (regular, np.delete(np.arange(len(payloads)), others)),
            (self._any_json([payloads[at] for at in others]), np.array(others)),
        )
        return parsed, None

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


def _slots_for(regular: Any, plans: Collection[Plan]) -> Slots | None:
    """They pay if few records become dicts. They also lose the order of the keys, which * would show."""
    match list(plans):
        case [plan] if plan.sieve and plan.columns and is_typeddict(regular):
            with suppress(ValueError):
                return Slots(regular)
    return None


def _cell_type(declared: types.Type) -> Any:
    return str if declared in (types.DATETIME, types.BYTEA) else type(declared.example)
