"""What a database must offer for rows to be written to it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from topology.api.context import Context
from topology.api.errors import BadRecord
from topology.connect.sql.tables import Load, Refusals, TableColumn, TableName
from topology.connect.url import Url


class Refused(BadRecord):
    """The database will not take some row of a load."""

    def __init__(self, reason: str, *, suspect: int | None = None) -> None:
        """`suspect` is the place of the row that the database blames. It only shortens the search."""
        super().__init__(reason)
        self.suspect = suspect


class Database(ABC):
    """One task's connection. Its methods raise `Unavailable` or `BadSetting`, never a driver's error.

    `Unavailable.nothing_written` is true unless a commit may have taken effect.
    """

    batch_size: ClassVar[int]
    batch_seconds: ClassVar[float]
    max_uncommitted_loads: ClassVar[int | None] = None
    is_a_local_file: ClassVar[bool] = False

    def __init__(self, url: Url, context: Context) -> None:
        self._url = url
        self._log = context.log
        self._launch_directory = context.launch_directory

    @staticmethod
    @abstractmethod
    def check(url: Url) -> None:
        """Refuses what is wrong with a URL whatever its references hold."""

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

    @abstractmethod
    def columns(self, table: TableName) -> Sequence[TableColumn]: ...

    @abstractmethod
    def insert(self, load: Load) -> None:
        """Adds every row to the transaction, or adds none and raises `Refused`.

        A refusal may also undo the transaction's earlier loads.
        """

    def find_refused(self, load: Load) -> Refusals:
        """Names rows that `insert` would refuse, if there is a quicker way than trying halves.

        It is called with no transaction open, and may miss some.
        """
        return {}

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def rollback(self) -> None: ...
