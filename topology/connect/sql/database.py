"""What a database must offer for rows to be written to it and read from it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting, Unavailable
from topology.connect.sql import kinds, statements
from topology.connect.sql.once.seat import Seat
from topology.connect.sql.tables import Load, Refusals, TableColumn, TableName, quote
from topology.connect.url import Url

ZONED = "a datetime with a zone"

_NUMBERS = (kinds.Integer, kinds.Float, kinds.Float32, kinds.Numeric, kinds.AnyNumeric)
_TIMES = (kinds.Timestamp, kinds.Date, kinds.Time)


class Refused(BadRecord):
    """The database will not take some row of a load."""

    def __init__(self, reason: str, *, suspect: int | None = None) -> None:
        """`suspect` is the place of the row that the database blames. It only shortens the search."""
        super().__init__(reason)
        self.suspect = suspect


class TooMuch(Unavailable):
    """A statement ran out of time or memory. If it had rows, fewer may pass where waiting would not help."""

    def __init__(self, reason: str, *, alone: Exception) -> None:
        """`alone` is what to raise if there was just one row."""
        super().__init__(reason, nothing_written=True)
        self.alone = alone


class Database(ABC):
    """One task's connection. Its methods raise `Unavailable` or `BadSetting`, never a driver's error.

    `Unavailable.nothing_written` is true unless a commit may have taken effect.
    """

    batch_size: ClassVar[int]
    batch_seconds: ClassVar[float]
    max_uncommitted_loads: ClassVar[int | None] = None
    is_a_local_file: ClassVar[bool] = False
    is_for_one_process: ClassVar[bool] = False
    has_schemas: ClassVar[bool] = True
    max_name_bytes: ClassVar[float] = float("inf")
    column_types: ClassVar[Mapping[object, Sequence[str]]]
    """Types for a new column by its values' class, the best first. `object` is for mixed or no values."""

    side_table_types: ClassVar[Mapping[type, str]] = {int: "BIGINT", str: "TEXT", bytes: "BLOB"}

    seat: Seat | None = None
    """Whom an exactly-once sink writes for. It is set before `connect`."""
    catalog = ""
    """What stands before the schema in a table's full name, if anything must."""

    def __init__(self, url: Url, context: Context, *, creates: bool = False) -> None:
        self._url = url
        self._context = context
        self.log = context.log
        self.creates = creates

    @staticmethod
    @abstractmethod
    def check(url: Url) -> None:
        """Refuses what is wrong with a URL whatever its references hold."""

    @staticmethod
    @abstractmethod
    def kind_of(type: str) -> kinds.Kind: ...

    def version_kind(self, column: TableColumn) -> kinds.Kind | None:
        """A kind under which Python and the database put the column's values in the same order, if any."""
        return column.kind if isinstance(column.kind, _NUMBERS + _TIMES) else None

    @abstractmethod
    def connect(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Drops what is not committed. It never raises, and `connect` may follow."""

    @abstractmethod
    def default_schemas(self) -> Sequence[str]:
        """Where a table is looked for if its name has no schema."""

    @abstractmethod
    def tables(self) -> Sequence[TableName]: ...

    def views(self) -> Sequence[TableName]:
        return []

    @abstractmethod
    def columns(self, table: TableName) -> Sequence[TableColumn]: ...

    @abstractmethod
    def query(self, sql: str) -> list[Any]: ...

    @abstractmethod
    def change(self, sql: str) -> int:
        """Adds an UPDATE or a DELETE to the transaction, and returns its count of rows."""

    def evict_rivals(self) -> None:  # noqa: B027
        """Ends the sessions of `seat`'s rivals, to free their locks. A file's lock cannot be taken away."""

    def lock_seats(self, fences: TableName) -> None:
        """Begins a transaction. Until it ends, no other task of `seat`'s owner gets past this call."""
        self.change(f"DELETE FROM {fences.quoted} WHERE 1 = 0")

    def define(self, sql: str) -> None:
        """Runs and commits DDL."""
        self.query(sql)

    def prepare_to_upsert(self, load: Load) -> None:
        """Called with an empty load of each shape, while no transaction is open."""
        nothing = f"SELECT {load.column_list} FROM {load.table.quoted} WHERE false"
        try:
            self.query(f"EXPLAIN {statements.insert(load, nothing)}")
        except BadSetting as error:
            if not re.search("ON CONFLICT (specification|clause)|conflict target", str(error)):
                raise
            key = ", ".join(map(quote, load.key))
            raise BadSetting(
                f"key= needs a primary key or unique index on exactly ({key}), and {load.table} has none. "
                f"Add one: CREATE UNIQUE INDEX {quote(load.table.name + '_key')} "
                f"ON {quote(load.table.schema if self.has_schemas else '', load.table.name)} ({key})"
            ) from None

    def prepare_to_select(self, keys: Load) -> None:  # noqa: B027
        """Called with no keys, before the first `select` of a connection."""

    @abstractmethod
    def select(self, keys: Load, columns: Sequence[TableColumn], limit: int) -> list[Any]:
        """Up to `limit` rows, each with its key's place first. It may raise `Refused`."""

    def parse_keys(self, keys: Load) -> None:  # noqa: B027
        """Raises `Refused` if the server cannot parse them. It reads no table, since a view may fail too."""

    @abstractmethod
    def insert(self, load: Load) -> None:
        """Adds every row to the transaction, or adds none and raises `Refused`.

        If the load has a key, no two of its rows share one, and each replaces an older row with that key.
        A refusal may also undo the transaction's earlier loads.
        """

    def fit_and_insert(self, load: Load, fit: Callable[[Load], Load]) -> None:
        """`insert` for a load with no key, which may be fitted piece by piece. If `fit` raises, roll back."""
        self.insert(fit(load))

    def find_refused(self, load: Load) -> Refusals:
        """Names rows that `insert` would refuse, if there is a quicker way than trying halves.

        It is called with no transaction open, and may miss some.
        """
        return {}

    @abstractmethod
    def commit(self) -> None: ...

    def note_success(self) -> None:  # noqa: B027
        """Called when a whole batch is stored, or a lookup answered."""

    @abstractmethod
    def rollback(self) -> None: ...
