"""Makes a table's rows out of messages, as its spec says."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from bolts.parse import json_messages
from bolts.parse.parser import payload_bytes
from bolts.tables.paths import Path
from bolts.tables.spec import ColumnSpec, Key, Source, TableSpec
from bolts.tables.values import from_json, from_text
from topology.api.columns import Errors, apply_each
from topology.api.errors import BadRecord
from topology.api.tuples import Column
from topology.connect.cassandra.kinds import EPOCH

_FIELDS = {
    Source.DEVICE_ID: "device_id",
    Source.MESSAGE_ID: "message_id",
    Source.MESSAGE_TYPE: "message_type",
    Source.CONTENT_TYPE: "content_type",
}
_DOCUMENT = Decoder(dict[str, Raw] | list[Raw] | str | float | bool | None)
_CONTAINER = Decoder(dict[str, Raw] | list[Raw])


class Messages:
    """The fields of some messages, by name. Bodies are parsed once, and only if a column looks inside."""

    def __init__(self, fields: Mapping[str, Column]) -> None:
        self.fields = fields

    @cached_property
    def documents(self) -> tuple[list[Any], Errors]:
        payloads, refused = json_messages.screen(self.fields["value"])
        found, parents, errors = json_messages.decode(_DOCUMENT, payloads)
        documents: dict[int, Any] = {}
        for at, document in zip(parents.tolist(), found, strict=True):
            if at in documents:
                errors[at] = BadRecord("the message has several JSON documents, and a row is made of one.")
            documents[at] = document
        return list(map(documents.get, range(len(payloads)))), errors | refused


def make_rows(spec: TableSpec, fields: Mapping[str, Column]) -> tuple[dict[str, list[Any]], Errors]:
    """A list for each column, with a value for each message, and why some messages make no row."""
    messages, columns = Messages(fields), {}
    errors: Errors = {}
    for column in spec.columns:
        read, given, unreadable = _reader(column, messages)
        columns[column.name], faults = apply_each(read, given)
        if column.key is not Key.NONE:
            nulls = [at for at, value in enumerate(columns[column.name]) if value is None]
            faults = (
                dict.fromkeys(nulls, ValueError("the message has no value for it, and it is a key")) | faults
            )
        where = f"Column {column.name!r} ({column.type}) of {spec.name}"
        for at, fault in (faults | unreadable).items():
            errors.setdefault(at, BadRecord(f"{where}: {str(fault).rstrip('.')}."))
    return columns, errors


def _reader(column: ColumnSpec, messages: Messages) -> tuple[Callable[[Any], Any], Column, Errors]:
    """A function, what to call it on, and the messages for which there is nothing to call it on."""
    match column.source:
        case Source.CONTENT if column.path:
            return partial(_member, column, column.path), *messages.documents
        case Source.CONTENT:
            return partial(_body, column), messages.fields["value"], {}
        case Source.PROPERTIES:
            return partial(_property, column), messages.fields["properties"], {}
        case Source.RECEIVED:
            return partial(_received, column), messages.fields["received"], {}
        case Source.NONE:
            return lambda _: None, messages.fields["value"], {}
    return partial(_typed, column), messages.fields[_FIELDS[column.source]], {}


def _typed(column: ColumnSpec, value: Any) -> Any:
    """From text, or from the JSON that `Raw` or any other value is."""
    if value is None:
        return None
    written = value if isinstance(value, str) else msgspec.json.encode(value)
    try:
        return (
            from_text(column.type, written) if isinstance(written, str) else from_json(column.type, written)
        )
    except ValueError as error:
        shown = repr(written) if isinstance(written, str) else written.decode()
        raise ValueError(f"{shown if len(shown) <= 60 else 'the value'} {error}") from None


def _body(column: ColumnSpec, payload: Any) -> Any:
    body = payload_bytes(payload, "a body")
    if column.type.name == "blob":
        return body
    try:
        return _typed(column, body.decode())
    except UnicodeDecodeError as error:
        raise ValueError(f"the message is not UTF-8 at byte {error.start}. A blob would hold it") from None


def _member(column: ColumnSpec, path: Path, document: Any) -> Any:
    if isinstance(document, dict) and path.text in document:
        return _typed(column, document[path.text])
    for depth, step in enumerate(path.steps):
        if isinstance(document, Raw):
            if bytes(document) == b"null":
                return None
            with suppress(msgspec.DecodeError):
                document = _CONTAINER.decode(document)
        if isinstance(document, dict) and isinstance(step, str):
            document = document.get(step)
        elif isinstance(document, list) and (isinstance(step, int) or step.isdecimal()):
            document = document[int(step)] if int(step) < len(document) else None
        else:
            holder = repr(path.steps[depth - 1]) if depth else "the message"
            shape = "an array" if isinstance(step, int) else "an object"
            raise ValueError(f"{holder} is not {shape}, so it has no {step!r}")
        if document is None:
            return None
    return _typed(column, document)


def _property(column: ColumnSpec, properties: Mapping[str, Any] | None) -> Any:
    properties = properties or {}
    return _typed(column, properties.get(column.path.text) if column.path else properties)


def _received(column: ColumnSpec, moment: Any) -> Any:
    if not isinstance(moment, datetime):
        raise ValueError("the field 'received' is not a datetime")
    moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    match column.type.name:
        case "date":
            return moment.date()
        case "bigint":
            return (moment - EPOCH) // timedelta(milliseconds=1)
        case "text":
            return moment.isoformat(timespec="milliseconds")
    return moment
