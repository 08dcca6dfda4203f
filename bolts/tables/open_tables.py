"""Keeps a destination's tables open, and one table's fault from the others."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from bolts.tables.destination import Destination, OpenTable
from bolts.tables.spec import SpecError, TableSpec
from topology.api.columns import Errors
from topology.api.errors import BadRecord, BadSetting


class OpenTables:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._tables: dict[TableSpec, OpenTable] = {}

    def open(self, spec: TableSpec) -> OpenTable:
        """A fault that is this table's alone is a `BadRecord`."""
        if spec not in self._tables:
            try:
                self._tables[spec] = self._destination.open(spec)
            except (SpecError, BadSetting) as fault:
                raise self._isolated(spec, fault) from None
        return self._tables[spec]

    def write(self, spec: TableSpec, columns: Mapping[str, Sequence[Any]]) -> Errors:
        try:
            return self.open(spec).write(columns)
        except BadSetting:
            self._close(spec)  # It may have been dropped or altered, which opening it again mends.
        table = self.open(spec)
        try:
            return table.write(columns)
        except BadSetting as fault:
            raise self._isolated(spec, fault) from None

    def keep_only(self, specs: Collection[TableSpec]) -> None:
        for spec in self._tables.keys() - specs:
            self._close(spec)

    def close(self) -> None:
        self.keep_only(())
        self._destination.close()

    def _close(self, spec: TableSpec) -> None:
        if table := self._tables.pop(spec, None):
            table.close()

    def _isolated(self, spec: TableSpec, fault: Exception) -> BadRecord:
        self._destination.check_login()
        return BadRecord(f"Table {spec.name} cannot be filled: {fault}")
