"""From payloads to JSON documents, or to the reason why not.

Each payload is decoded by a call of its own, so a cut message can never run into the next.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import Any

import msgspec
import numpy as np
from msgspec.json import Decoder

from bolts.flatten import flatten
from bolts.parse.parser import EMPTY, payload_bytes
from topology.api import caught
from topology.api.columns import Errors, apply_each
from topology.api.errors import BadRecord

MAX_DEPTH = 200

_KEY = re.compile(rb'"([^"]{1,200})"\s*:')
_NOT_FINITE = re.compile(rb"-?(nan|inf(inity)?)\b", re.IGNORECASE)
_NO_MARKS = bytes(byte for byte in range(256) if byte not in b'[]{}"')
_DEPTH_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_OBJECTS = Decoder(dict[str, msgspec.Raw])


def screen(payloads: Sequence[Any]) -> tuple[Sequence[bytes], Errors]:
    """Payloads that are safe to decode: UTF-8 bytes, nested within the limit. The others are left blank."""
    with suppress(TypeError, UnicodeDecodeError):
        for payload in filterfalse(bytes.isascii, payloads):
            payload.decode()
        # Each level of nesting takes two brackets.
        if max(map(len, payloads), default=0) <= 2 * MAX_DEPTH or _most_openers(payloads) <= MAX_DEPTH:
            return payloads, {}
    return apply_each(_screened, payloads, b"")


def _most_openers(payloads: Sequence[bytes]) -> int:
    # "[" and "{" differ in this one bit.
    openers = np.flatnonzero((np.frombuffer(b"".join(payloads), np.uint8) | 0x20) == ord("{"))
    ends = np.cumsum(np.fromiter(map(len, payloads), np.intp, len(payloads)))
    return int(np.diff(openers.searchsorted(ends), prepend=0).max())


def _screened(payload: object) -> bytes:
    data = payload_bytes(payload, "JSON")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        raise BadRecord(f"the message is not UTF-8 {_place(data, error.start)}.") from None
    if len(data) > MAX_DEPTH and _is_too_deep(data):
        raise BadRecord(f"the message is nested more than {MAX_DEPTH} levels deep.")
    return data


def _is_too_deep(data: bytes) -> bool:
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    # Most strings hold no bracket, and dropping those first leaves few pieces to split.
    marks = unescaped.translate(None, _NO_MARKS).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])  # Every other piece is inside a string.
    return len(brackets) > MAX_DEPTH and bool(
        _DEPTH_STEPS[np.frombuffer(brackets, np.uint8)].cumsum().max() > MAX_DEPTH
    )


def decode(decoder: Decoder[Any], payloads: Sequence[bytes]) -> tuple[list[Any], Any, Errors]:
    """The documents, and an array of their payloads' numbers. JSON Lines are several documents."""
    documents, failures = apply_each(decoder.decode, payloads)
    if not failures:
        return documents, np.arange(len(documents)), {}
    groups: list[Sequence[Any]] = list(zip(documents))
    errors: Errors = {}
    for at in failures:
        try:
            groups[at] = _decode_untidy(decoder, payloads[at])
        except BadRecord as error:
            groups[at], errors[at] = [], error
            caught.note(error)
    return *flatten(groups), errors


def _decode_untidy(decoder: Decoder[Any], payload: bytes) -> list[Any]:
    # Firmware written in C often sends a string's closing NUL too.
    data = bytes(payload).removeprefix(BOM_UTF8).rstrip(b"\0 \t\r\n")
    if not data:
        raise BadRecord(EMPTY)
    try:
        return [decoder.decode(data)]
    except msgspec.DecodeError as error:
        fault = str(error)
    with suppress(msgspec.DecodeError):
        _OBJECTS.decode_lines(data)  # Only objects, or the text "1-2" would pass for two numbers.
        return decoder.decode_lines(data)
    raise BadRecord(_explain(data, fault))


def _explain(data: bytes, fault: str) -> str:
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except msgspec.DecodeError as malformed:
        offset = re.search(r"\(byte (\d+)\)", str(malformed))
        if data.strip() in (b"[", b"{"):
            return "the message is a lone bracket, as from an indented file. Put each record on one line."
        if not offset:
            return f"the message is cut short {_place(data, len(data))}."
        at = int(offset[1])
        if word := _NOT_FINITE.search(data, max(at - 2, 0), at + 10):
            return f"the message has {word[0].decode()} {_place(data, at)}, which is not a JSON number."
        cause = str(malformed).removeprefix("JSON is malformed: ").removesuffix(f" {offset[0]}")
        return f"the message is not JSON: {cause} {_place(data, at)}."
    return f"the message cannot be read as records: {fault}."


def _place(data: bytes, at: int) -> str:
    keys = _KEY.findall(data, max(at - 4096, 0), at)
    return f"at byte {at}" + (f", after the key {keys[-1].decode(errors='replace')!r}" if keys else "")
