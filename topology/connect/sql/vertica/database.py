"""Vertica as a dialect: one COPY for each load, checked against its count. An upsert adds a MERGE."""

from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from topology.api.errors import BadSetting
from topology.connect.sql import statements
from topology.connect.sql.database import ZONED, Database, Refused
from topology.connect.sql.tables import Load, Refusals, TableColumn, TableName
from topology.connect.sql.vertica import catalog, copy, diagnosis, seats
from topology.connect.sql.vertica.options import check_url, driver_options
from topology.connect.sql.vertica.session import Session
from topology.connect.url import Url

# A bare VARCHAR holds 80 bytes. The widths that a table declares may come to 32 MB in all.
_TEXT = ["VARCHAR(65000)", "LONG VARCHAR(1048576)", "LONG VARCHAR(16777216)"]


class Vertica(Database):
    # Each load makes a storage container, and at 1,024 of them a table refuses loads until they are merged.
    batch_size = 100_000
    batch_seconds = 10.0
    max_uncommitted_loads = 100
    max_name_bytes = 128
    column_types = {
        bool: ["BOOLEAN"],
        int: ["INT", "NUMERIC(76,0)", *_TEXT],
        float: ["FLOAT"],
        Decimal: ["NUMERIC(38,18)", *_TEXT],
        str: _TEXT,
        bytes: [type.replace("CHAR", "BINARY") for type in _TEXT],
        datetime: ["TIMESTAMP"],
        ZONED: ["TIMESTAMPTZ"],
        date: ["DATE"],
        time: ["TIME", *_TEXT],
        UUID: ["UUID"],
        object: _TEXT,
    }
    side_table_types = {int: "INT", str: "VARCHAR(1000)", bytes: "LONG VARBINARY(16777216)"}
    kind_of = staticmethod(catalog.kind_of)

    _session: Session | None = None

    @staticmethod
    def check(url: Url) -> None:
        check_url(url)

    def connect(self) -> None:
        options = driver_options(self._url)
        if self.seat:
            options["session_label"] = seats.label(self.seat, options.get("session_label", ""))
        self._session = Session(options, self.log, earlier=self._session)
        self._stages: dict[tuple[TableColumn, ...], str] = {}

    def close(self) -> None:
        if self._session:
            self._session.close()

    def default_schemas(self) -> Sequence[str]:
        [[current]] = self._open.run("SELECT CURRENT_SCHEMA()")
        return [current or "public", "public"]

    def tables(self) -> Sequence[TableName]:
        return catalog.tables(self._open)

    def columns(self, table: TableName) -> Sequence[TableColumn]:
        return catalog.columns(self._open, table)

    def query(self, sql: str) -> list[Any]:
        return self._open.run(sql)

    def change(self, sql: str) -> int:
        [[count]] = self._open.run(sql)
        return int(count)

    def evict_rivals(self) -> None:
        assert self.seat
        seats.evict_rivals(self._open, self.seat)

    def prepare_to_upsert(self, load: Load) -> None:
        """MERGE needs no constraint on the key: it locks the whole table until the commit."""
        self._create_stage(load)

    def prepare_to_select(self, keys: Load) -> None:
        self._create_stage(keys)

    def select(self, keys: Load, columns: Sequence[TableColumn], limit: int) -> list[Any]:
        # The keys go through COPY, since the driver would write parameters into the statement's text.
        wanted = [statements.stored(column.name) for column in columns]
        rows = self._open.run(statements.select(keys, self._stage(keys), wanted, limit))
        self.rollback()
        return rows

    def parse_keys(self, keys: Load) -> None:
        self._stage(keys)
        self.rollback()

    def insert(self, load: Load) -> None:
        if load.key:
            [[count]] = self._open.run(statements.merge(load, self._stage(load)))
            if load.writes_every_row:
                self._require_count(count, load)
            return
        # A lone NULL would be an empty line, which COPY skips without a word.
        padded = len(load.columns) == 1 and None in load.values[0]
        self._copy(load, load.table.quoted, f"{statements.PLACE} FILLER INT" if padded else None)

    def find_refused(self, load: Load) -> Refusals:
        try:
            refusals = diagnosis.find_refused(self._open, load)
        except (BadSetting, Refused) as error:
            # The user may lack the right to make a temporary table, or to read the target.
            self.log.warning("Looking for bad rows the slow way, by halves, because: %s", error)
            refusals = {}
        shapes = self._stages
        self.close()  # The temporary tables go with the session.
        self.connect()
        for columns in shapes:
            self._create_stage(Load.empty(load.table, columns))
        return refusals

    def commit(self) -> None:
        self._open.run("COMMIT")

    def note_success(self) -> None:
        self._open.note_success()

    def rollback(self) -> None:
        self._open.run("ROLLBACK")

    def _create_stage(self, load: Load) -> None:
        self._stages[tuple(load.columns)] = diagnosis.create_stage(self._open, load, "DELETE")

    def _stage(self, load: Load) -> str:
        """Returns the name of a temporary table that holds just this load."""
        stage = self._stages[tuple(load.columns)]
        self._open.run(f"DELETE FROM {stage}")  # TRUNCATE would commit.
        self._copy(load, stage, statements.PLACE)
        return stage

    def _copy(self, load: Load, table: str, place_field: str | None) -> None:
        statement = copy.statement(table, load.columns, "ABORT ON ERROR", place_field)
        [[count]] = self._open.run(statement, data=copy.data(load, with_places=bool(place_field)))
        self._require_count(count, load)

    def _require_count(self, count: int, load: Load) -> None:
        if count != len(load):
            self.rollback()
            raise Refused(f"Vertica loaded {count} rows of {len(load)}, and gave no reason.")

    @property
    def _open(self) -> Session:
        assert self._session
        return self._session
