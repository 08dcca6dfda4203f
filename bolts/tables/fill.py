"""The bolt that stores messages in the tables that they were routed to."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from bolts.sinks.cassandra import print_rows
from bolts.sinks.newest import Newest, Overtaken
from bolts.tables import messages, route
from bolts.tables.destinations import DestinationUrl
from bolts.tables.lots import Lot, rows_at
from bolts.tables.open_tables import OpenTables
from bolts.tables.rows import make_rows
from bolts.tables.spec import Source, TableSpec, read_specs
from topology.api.columns import Errors
from topology.api.components import BatchBolt, Outputs
from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting, GraphError, Unavailable
from topology.api.tuples import Batch, Stream
from topology.connect.cassandra.fitting import Run

_SPEC_SECONDS = 10.0
"""How long a message waits for a spec that `RouteToTables` got first."""


class FillTables(BatchBolt):
    """Creates the specs' tables in Cassandra or a SQL database, and stores what `RouteToTables` sends.

    A tuple is acked and emitted as it came once its row is stored.
    """

    forwards = True
    repeats_writes = True  # A replay adds no row, but writes it again.
    skips_older = True

    def __init__(self, url: str, specs: Sequence[Mapping[str, Any]]) -> None:
        if not isinstance(url, str):
            raise GraphError('FillTables takes a URL, such as "cassandra://db", and then a list of specs.')
        self._url = DestinationUrl("FillTables", url)
        self._specs = read_specs(specs)
        self._removed: dict[str, TableSpec] = {}
        """Messages for these may still be on their way."""
        self._unknown_since: dict[str, float] = {}
        self._tables: OpenTables | None = None
        self.writes_local_files = self._url.is_a_local_file

    def __repr__(self) -> str:
        return f"FillTables({self._url!r}, {list(self._specs)})"

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            if not set(stream.fields) >= set(route.FIELDS):
                raise GraphError(
                    f"it takes the tuples of RouteToTables, so put that after {stream.source!r}."
                )
        return super().declare_outputs(inputs)

    def prepare(self, context: Context) -> None:
        self._context = context
        context.gauges["same_key"] = 0
        if context.dry_run:
            return
        destination = self._url.destination(context)
        self.batch_size, self.batch_seconds = destination.batch_size, destination.batch_seconds
        self._writes_nulls = destination.writes_nulls
        self._newest = Newest(context) if context.skips_older else None
        tables = OpenTables(destination)
        try:
            destination.check_login()
            for spec in self._specs.values():
                tables.open(spec)
        except Exception as error:
            tables.close()
            if isinstance(error, BadRecord):
                raise BadSetting(str(error)) from None
            raise
        self._tables = tables

    def reconfigure(self, settings: Any) -> None:
        """Takes the whole list of specs. One that clashes with its table gives dead letters, and no stop."""
        specs = read_specs(settings)
        self._removed = {name: it for name, it in (self._removed | self._specs).items() if name not in specs}
        self._specs, self._unknown_since = specs, {}
        if self._tables:
            self._tables.keep_only(specs.values())
            for spec in specs.values():
                try:
                    self._tables.open(spec)
                except BadRecord as fault:
                    self._context.log.error("%s", fault)

    def execute_batch(self, batch: Batch) -> None:
        lots, errors = self._lots(batch)
        if not self._tables:
            for lot in lots:
                print_rows(lot.spec.name, [Run(len(lot.places), lot.columns)])
        elif self._newest:
            store = partial(self._store, self._tables, lots)
            errors |= self._newest.write_cells(batch, self._targets(lots, len(batch)), store)
        else:
            errors |= self._store(self._tables, lots, (), {})
        for place, error in sorted(errors.items()):
            self.fail(batch[place], error)

    def cleanup(self) -> None:
        if self._tables:
            self._tables.close()

    def _spec_of(self, table: str) -> TableSpec:
        if spec := self._specs.get(table) or self._removed.get(table):
            return spec
        now = self._context.clock()
        if now < self._unknown_since.setdefault(table, now) + _SPEC_SECONDS:
            raise Unavailable(f"the spec of {table} has yet to come.", nothing_written=True)
        raise BadRecord(f"There is no spec for {table}. RouteToTables and FillTables need the same ones.")

    def _lots(self, batch: Batch) -> tuple[list[Lot], Errors]:
        """Each table's rows, and why some messages make none."""
        fields = {field: batch.column(field) for field in messages.FIELDS}
        places_by_table = defaultdict(list)
        for place, table in enumerate(batch.column("table")):
            places_by_table[table].append(place)
        lots = []
        errors: Errors = {}
        for table, places in places_by_table.items():
            try:
                spec = self._spec_of(table)
            except (BadRecord, Unavailable) as error:
                errors |= dict.fromkeys(places, error)
                continue
            columns, faults = make_rows(spec, rows_at(places, fields))
            errors |= {places[at]: fault for at, fault in faults.items()}
            if len(faults) < len(places):
                lots.append(Lot(spec, places, columns).without(errors))
        return lots, errors

    def _targets(self, lots: Sequence[Lot], count: int) -> list[tuple[object, Sequence[str]]]:
        """Each message's row, and the cells that it sets, unless it replaces the row whole."""
        targets: list[tuple[object, Sequence[str]]] = [(None, ())] * count
        for lot in lots:
            filled = repeat(()) if self._writes_nulls else lot.filled()
            for place, key, names in zip(lot.places, lot.keys(), filled, strict=False):
                targets[place] = (lot.spec.name, key), names
        return targets

    def _store(
        self, tables: OpenTables, lots: Sequence[Lot], skipped: Collection[int], overtaken: Overtaken
    ) -> Errors:
        errors: Errors = {}
        outage: Unavailable | None = None
        for lot in (lot.without(skipped).blanked(overtaken) for lot in lots):
            try:
                if outage:  # Each further table would wait out a timeout of its own.
                    raise Unavailable(str(outage), nothing_written=True)
                failures = tables.write(lot.spec, lot.columns) if lot.places else {}
            except (BadRecord, Unavailable) as error:
                failures = dict.fromkeys(range(len(lot.places)), error)
            errors |= {lot.places[at]: failure for at, failure in failures.items()}
            outage = next((it for it in failures.values() if isinstance(it, Unavailable)), outage)
            self._count_same_keys(lot.without(errors))
        return errors

    def _count_same_keys(self, lot: Lot) -> None:
        """A burst of messages shares a millisecond, which is easy to overlook in a key of time and device."""
        spec = lot.spec
        if not any(it.source is Source.RECEIVED and it.name in spec.key for it in spec.columns):
            return
        if repeats := len(lot.places) - len(set(map(repr, lot.keys()))):
            if not self._context.gauges["same_key"]:
                advice = "To keep them all, add a MessageId column to the key."
                self._context.log.warning(
                    "Messages for %s have one key, and replace each other. %s", spec.name, advice
                )
            self._context.gauges["same_key"] += repeats
