"""Tuples, and the column-wise runs in which they travel."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import repeat
from operator import attrgetter, countOf, iadd
from typing import TYPE_CHECKING, Any, ClassVar, overload

import msgspec

from topology.api.errors import suggest

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_STREAM = "default"

Column = Sequence[Any]


class Tuple(msgspec.Struct, frozen=True, gc=False, eq=False):
    """One record. Read a field as `tup.name`, `tup["any name"]` or `tup[0]`.

    Its own attributes all start with an underscore, so that no field is ever hidden by one.
    """

    _source: ClassVar[str]
    _stream: ClassVar[str]
    _fields: ClassVar[tuple[str, ...]]
    _slots: ClassVar[dict[str | int, str]]

    if TYPE_CHECKING:
        # Not defined at run time, where it would slow down every read of a field.
        def __getattr__(self, name: str) -> Any: ...

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, slice):
            return tuple(self)[key]
        try:
            return getattr(self, self._slots[key])
        except KeyError:
            kind = IndexError if isinstance(key, int) else KeyError
            raise kind(self._no_field(key)) from None

    def __contains__(self, item: object) -> bool:
        """Text names a field, as in `tup["name"]`. Anything else, such as None, is a value."""
        return item in (self._fields if isinstance(item, str) else tuple(self))

    def __iter__(self) -> Iterator[Any]:
        return iter(msgspec.structs.astuple(self)[:-1])

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"Tuple({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _no_field(self, name: object) -> str:
        return f"Tuples from {self._source!r} have no field {name!r}. {suggest(name, self._fields)}"


@dataclass(frozen=True)
class Stream:
    """A named output of a component, with its fields."""

    source: str
    name: str
    fields: tuple[str, ...]

    @cached_property
    def tuple_class(self) -> type[Tuple]:
        """A class whose arguments are the values, then the engine's ticket for the tuple."""
        taken = {*dir(Tuple), *Tuple.__annotations__, "_ticket", *map("_{}_".format, range(len(self.fields)))}
        slots = [
            name if name.isidentifier() and name not in taken and not name.startswith("__") else f"_{at}_"
            for at, name in enumerate(self.fields)
        ]
        keys: list[Iterable[str | int]] = [self.fields, range(len(slots)), range(-len(slots), 0)]
        namespace = {
            "_source": self.source,
            "_stream": self.name,
            "_fields": self.fields,
            "_slots": {key: slot for each in keys for key, slot in zip(each, slots, strict=True)},
        }
        members = [*slots, ("_ticket", Any, None)]
        return msgspec.defstruct("Tuple", members, bases=(Tuple,), namespace=namespace)  # type: ignore[arg-type,return-value]


class TupleColumns(Sequence[Column]):
    """The columns of values that were made as tuples, as by a parser. Each is read off when asked for.

    So the next bolt gets the tuples as they are, and a field that nobody reads costs nothing more.
    """

    def __init__(self, stream: Stream, tuples: list[Tuple]) -> None:
        self.stream = stream
        self.tuples = tuples
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.stream.fields)

    def __getitem__(self, index: int) -> Column:  # type: ignore[override]
        slot = self.stream.tuple_class.__struct_fields__[:-1][index]
        if slot not in self._columns:
            self._columns[slot] = list(map(attrgetter(slot), self.tuples))
        return self._columns[slot]


def kinds_of(values: Column) -> set[type]:
    """Their types. Mostly there is one, and counting it is quicker than gathering them."""
    if values and countOf(map(type, values), first := type(values[0])) == len(values):
        return {first}
    return set(map(type, values))


def row_count(columns: Sequence[Column]) -> int:
    return len(columns.tuples if type(columns) is TupleColumns else columns[0])


class _TupleSequence(Sequence[Tuple]):
    """Makes tuple objects only when they are asked for, since columns are cheaper."""

    @cached_property
    def tuples(self) -> list[Tuple]:
        raise NotImplementedError

    @overload
    def __getitem__(self, index: int) -> Tuple: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tuple]: ...
    def __getitem__(self, index: int | slice) -> Tuple | list[Tuple]:
        return self.tuples[index]

    def __iter__(self) -> Iterator[Tuple]:
        return iter(self.tuples)


class Rows(_TupleSequence):
    """Tuples of one stream, kept as one column per field. Do not change the columns or `tuples`."""

    def __init__(
        self,
        stream: Stream,
        columns: Sequence[Column],
        tickets: Sequence[Any] | None = None,
        identities: NDArray[Any] | None = None,
    ) -> None:
        self.stream = stream
        self.columns = columns
        self.identities = identities
        """For a bolt that `skips_repeats`: see `topology.engine.identity`."""
        self._tickets = tickets

    def __len__(self) -> int:
        return row_count(self.columns)

    def column(self, field: str) -> Column:
        if field not in self.stream.fields:
            hint = suggest(field, self.stream.fields)
            raise KeyError(f"Tuples from {self.stream.source!r} have no field {field!r}. {hint}")
        return self.columns[self.stream.fields.index(field)]

    @cached_property
    def tuples(self) -> list[Tuple]:
        if type(self.columns) is TupleColumns and self.columns.stream == self.stream and not self._tickets:
            return self.columns.tuples
        return list(map(self.stream.tuple_class, *self.columns, self._tickets or repeat(None), strict=False))


class Batch(_TupleSequence):
    """What a `BatchBolt` gets: a sequence of tuples. `parts` holds them as runs of one stream each."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self.parts = parts

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def column(self, field: str) -> list[Any]:
        return reduce(iadd, (part.column(field) for part in self.parts), [])

    @cached_property
    def tuples(self) -> list[Tuple]:
        return reduce(iadd, (part.tuples for part in self.parts), [])
