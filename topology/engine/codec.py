"""Values as bytes, with their types kept. Nothing here can run code that the bytes choose."""

import pickle
import struct
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import is_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from operator import length_hint
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgpack
import msgspec

from topology.api.tuples import Column, Tuple, kinds_of

SCALARS = frozenset(
    {type(None), bool, int, float, str, bytes, datetime, date, time, timedelta, Decimal, UUID}
)
_SIZED = frozenset({str, bytes})
_COPIED = frozenset({list, dict})

MAX_VALUE_BYTES = 64 << 20
"""For one field. Text is counted in characters."""
MAX_LEVELS = 250
"""A value may be nested this deep. Lists and dicts alone go as far as msgpack lets them."""
_MEASURED_LEVEL = 4
"""msgpack counts levels anew inside each tuple or set, so past a few of those it could overrun the stack."""


class Unsendable(Exception):
    """A value has no form on the wire."""


def _moment_parts(moment: datetime | time) -> list[Any]:
    zone = moment.tzinfo.key if isinstance(moment.tzinfo, ZoneInfo) else None
    return [moment.isoformat(), moment.fold, zone]


def _moment(kind: type[datetime | time], text: str, fold: int, zone: str | None) -> datetime | time:
    moment = kind.fromisoformat(text)
    return moment.replace(fold=fold, tzinfo=ZoneInfo(zone) if zone else moment.tzinfo)


_FACTORIES: dict[str, Callable[[], Any] | None] = {"": None} | {
    kind.__name__: kind for kind in (int, float, str, bool, Decimal, list, tuple, set, dict, deque, Counter)
}


def _defaultdict_parts(mapping: defaultdict[Any, Any]) -> list[Any]:
    for name, factory in _FACTORIES.items():
        if mapping.default_factory is factory:
            return [name, dict(mapping)]
    raise Unsendable(
        "a value of type defaultdict whose default is made by a function. "
        "Give it a built-in type, as in defaultdict(int) or defaultdict(Counter), or use a dict."
    )


# A type's place in this table is its code in stored dead letters and state, so only append.
_EXTENSIONS: list[tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = [
    (tuple, list, tuple),
    (int, hex, lambda digits: int(digits, 16)),
    (datetime, _moment_parts, lambda parts: _moment(datetime, *parts)),
    (time, _moment_parts, lambda parts: _moment(time, *parts)),
    (date, date.toordinal, date.fromordinal),
    (timedelta, lambda span: [span.days, span.seconds, span.microseconds], lambda parts: timedelta(*parts)),
    (Decimal, str, Decimal),
    (UUID, lambda uuid: uuid.bytes, lambda raw: UUID(bytes=raw)),
    (set, list, set),
    (frozenset, list, frozenset),
    (deque, lambda items: [list(items), items.maxlen], lambda parts: deque(*parts)),
    (Counter, dict, Counter),
    (defaultdict, _defaultdict_parts, lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1])),
]
_CODES = {kind: code for code, (kind, _, _) in enumerate(_EXTENSIONS)}

# Whole columns of datetimes are in UTC or have no zone, so those have a quicker form than the table's.
_PLAIN_DATETIME = 127
_MICROSECONDS_AND_IS_UTC = struct.Struct("<q?")
_EPOCHS = (datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC))
_MICROSECOND = timedelta(microseconds=1)
_UTC_COLUMN = 126

_SHALLOW_BYTES = 192
"""A level of tuples or sets takes at least three bytes, so this many hold at most 64 levels."""


def pack(value: Any, level: int = 0) -> bytes:
    """`level` counts the tuples, sets and the like around it."""
    # The default buffer is 256 kB, which costs more than packing a small value.
    packed: bytes = msgpack.packb(
        value, strict_types=True, default=_EXTEND_AT[level], unicode_errors="surrogatepass", buf_size=256
    )
    return packed


def unpack(packed: bytes | memoryview) -> Any:
    return msgpack.unpackb(packed, ext_hook=_restore, strict_map_key=False, unicode_errors="surrogatepass")


def packable_column(column: Column) -> Any:
    """What unpacks as a list. Datetimes in UTC, such as windows' bounds, then cost no call each."""
    if column and all(type(it) is datetime and it.tzinfo is UTC and not it.fold for it in column):
        return msgpack.ExtType(_UTC_COLUMN, msgspec.msgpack.encode(column))
    return column if type(column) is list else list(column)


def snapshot(value: Any) -> Callable[[], Any]:
    """Gives copies of the value as it is now. Pickle is three times as quick, and these bytes go nowhere."""
    try:
        return partial(pickle.loads, pickle.dumps(value))
    except RecursionError:  # It gives up sooner than the codec.
        return partial(unpack, pack(value))


def are_plain(values: list[Any]) -> bool:
    """Whether they can be sent, and shared within a process, as they are."""
    kinds = kinds_of(values)
    if not kinds <= SCALARS or kinds.isdisjoint(_SIZED):
        return kinds <= SCALARS
    size = len if kinds <= _SIZED else length_hint
    # A sum is quicker than a maximum, and mostly settles it.
    return sum(map(size, values)) <= MAX_VALUE_BYTES or max(map(size, values)) <= MAX_VALUE_BYTES


def copy_as_sent(values: list[Any]) -> list[Any]:
    """The values as another process would get them, so that a local run cannot hide a difference."""
    try:
        # Messages wrap values in a few lists, which count towards msgpack's limit on nesting.
        packed = pack([[[[values]]]])
        copied: list[Any] = unpack(packed)[0][0][0][0]
    except (ValueError, RecursionError) as error:
        raise Unsendable(
            f"a value that is nested too deeply, or contains itself. The limit is {MAX_LEVELS} levels."
        ) from error
    if len(packed) > MAX_VALUE_BYTES and (size := max(len(pack(it)) for it in values)) > MAX_VALUE_BYTES:
        raise Unsendable(f"a value of {size:,} bytes, and the limit is {MAX_VALUE_BYTES >> 20} MiB.")
    return copied


def detached(value: Any) -> Any:
    """The value as it is now, since its owner may go on to change it. Only an emit says if it can be sent."""
    kind = type(value)
    if kind in SCALARS:
        return value
    # Most are flat, and then the codec would take five times as long.
    if kind in _COPIED and SCALARS.issuperset(map(type, value.values() if kind is dict else value)):
        return value.copy()
    if isinstance(value, Tuple):
        return value if SCALARS.issuperset(map(type, value)) else kind(*map(detached, value))
    try:
        return copy_as_sent([value])[0]
    except Unsendable:
        return value


def _extend(level: int, value: Any) -> Any:
    if type(value) is datetime and not value.fold and (value.tzinfo is UTC or value.tzinfo is None):
        return _plain_datetime(value)
    code = _CODES.get(type(value))
    if code is None:
        raise Unsendable(f"a value of type {type(value).__name__}. {_remedy(value)}")
    if level == _MEASURED_LEVEL:
        _require_depth(value, MAX_LEVELS - level)
    return msgpack.ExtType(code, pack(_EXTENSIONS[code][1](value), level + 1))


_EXTEND_AT = [partial(_extend, level) for level in range(MAX_LEVELS + 2)]


def _require_depth(value: Any, most: int) -> None:
    if not isinstance(value, (list, tuple, set, frozenset, deque, dict)):
        return
    if not most:
        raise ValueError("nested too deeply")
    for item in (*value, *value.values()) if isinstance(value, dict) else value:
        _require_depth(item, most - 1)


@lru_cache(256)  # The windows of all keys have the same bounds.
def _plain_datetime(moment: datetime) -> Any:
    is_utc = moment.tzinfo is UTC
    packed = _MICROSECONDS_AND_IS_UTC.pack((moment - _EPOCHS[is_utc]) // _MICROSECOND, is_utc)
    return msgpack.ExtType._make((_PLAIN_DATETIME, packed))


def _restore(code: int, packed: bytes) -> Any:
    if code == _PLAIN_DATETIME:
        microseconds, is_utc = _MICROSECONDS_AND_IS_UTC.unpack(packed)
        return _EPOCHS[is_utc] + _MICROSECOND * microseconds
    if code == _UTC_COLUMN:
        return msgspec.msgpack.decode(packed)
    return _EXTENSIONS[code][2](unpack(packed) if len(packed) <= _SHALLOW_BYTES else _unpack_on_heap(packed))


def _unpack_on_heap(packed: bytes) -> Any:
    """`unpack` is quicker, but takes 40 kB of the C stack, so 200 nested calls would abort the process."""
    unpacker = msgpack.Unpacker(
        ext_hook=_restore, strict_map_key=False, unicode_errors="surrogatepass", max_buffer_size=len(packed)
    )
    unpacker.feed(packed)
    return unpacker.unpack()


def _remedy(value: Any) -> str:
    if hasattr(value, "tolist"):
        return "Convert it with .tolist()."
    if is_dataclass(value):
        return "Convert it with dataclasses.asdict(...), and back with TheClass(**fields)."
    if isinstance(value, Enum):
        return "Use its .name or .value."
    for base in (dict, list, tuple, set, str, int, float):
        if isinstance(value, base):
            return f"Convert it with {base.__name__}(...)."
    return (
        "Send numbers, text, bytes, times, Decimal, UUID or None, or lists, tuples, sets and dicts of them."
    )
