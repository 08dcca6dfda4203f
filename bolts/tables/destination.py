"""What a database must offer for tables to be made in it from specs, and filled."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from bolts.tables.spec import ColumnSpec, SpecError, TableSpec
from topology.api.columns import Errors


class OpenTable(Protocol):
    def write(self, columns: Mapping[str, Sequence[Any]]) -> Errors:
        """Each row replaces the one with its key. It is stored unless it has an error."""

    def close(self) -> None: ...


class Destination(Protocol):
    """Its calls raise `Unavailable` or `BadSetting`, never a driver's error."""

    batch_size: int
    batch_seconds: float
    writes_nulls: bool
    """Whether a null replaces an older value."""

    def check_login(self) -> None: ...

    def open(self, spec: TableSpec) -> OpenTable:
        """Creates what is missing of the table. With a `SpecError` for a clash, nothing is changed."""

    def close(self) -> None: ...


def type_clash(spec: TableSpec, column: ColumnSpec, existing: object) -> SpecError:
    return SpecError(
        f"columns[{spec.columns.index(column)}].type: column {column.name!r} of {spec.name} has the type "
        f"{existing}, which cannot become {column.type}. Give the column a new name."
    )


def key_clash(spec: TableSpec, wanted: str, existing: str) -> SpecError:
    return SpecError(
        f"columns: their key is {wanted}, but that of {spec.name} is {existing}, and a key cannot change. "
        "Give the table a new name."
    )
