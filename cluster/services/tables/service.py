"""The tables, and whether they are being filled. Each change is stored first, and then put in force."""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from cluster.pool.refusals import Conflict, NotFound
from cluster.services.plan import Plan
from cluster.services.runner import Runner
from cluster.services.tables.health import Health, health_of
from cluster.services.tables.setup import FILL, NAME, ROUTE, Ends, Setup, Spec, build
from topology.api.errors import Unavailable, suggest

if TYPE_CHECKING:
    from bolts.tables.spec import TableSpec


class _Stream(msgspec.Struct):
    ends: Ends
    declared: dict[str, Spec]
    """The tables that the file had when it was last read."""
    is_started: bool = True


class TableService:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._tables = runner.definitions("table", Spec, format=1)
        self._streams = runner.definitions("table stream", _Stream, format=1)
        self._changing = threading.Lock()
        if NAME in self._streams:
            with suppress(Conflict):  # The rest of the pool must start. `health` shows it.
                self._apply()

    def tables(self) -> list[Spec]:
        return list(self._tables.snapshot().values())

    def health(self) -> Health:
        if not (stream := self._streams.get(NAME)):
            return Health(state="not configured")
        health = health_of(stream.ends, stream.is_started, self._tables, self._runner.view(NAME))
        return msgspec.structs.replace(health, dead_letters=self._runner.dead_letter_count(NAME))

    def configure(self, setup: Setup, reset: bool) -> list[str]:
        """Takes what has changed in the file since it was last read, and returns notices."""
        declared = {spec.name: spec.as_json() for spec in _read(setup.tables)}
        build(msgspec.to_builtins(setup.ends))
        self._runner.require_free(NAME)
        with self._changing:
            old = self._streams.get(NAME) or _Stream(setup.ends, {})
            tables = self._tables.snapshot()
            for name in old.declared.keys() - declared.keys():
                tables.pop(name, None)
            tables |= {name: spec for name, spec in declared.items() if spec != old.declared.get(name)}
            # A clash of one from the API must not stop the start, since only the API can mend it.
            specs = [it for it in _read(list(tables.values())) if it.posted == declared.get(it.name)]
            with suppress(Unavailable):  # The database may start later. The topology then creates them.
                self._create(setup.ends, specs)
            if reset:
                self._runner.remove(NAME)
            for name in self._tables.keys() - tables.keys():
                self._tables.delete(name)
            for name, spec in tables.items():
                self._tables.put(name, spec)
            self._streams.put(NAME, _Stream(setup.ends, declared, old.is_started))
            self._apply()
        return [
            f"{name} was {'changed' if name in tables else 'removed'} through the API. That holds until the "
            "file's entry for it changes."
            for name, spec in declared.items()
            if tables.get(name) != spec
        ]

    def add(self, given: object) -> Spec:
        """Or replaces the table of that name."""
        from bolts.tables.spec import read_spec

        spec = read_spec(given)
        with self._changing:
            _read(list((self._tables.snapshot() | {spec.name: spec.as_json()}).values()))
            self._create(self._stream().ends, [spec])
            self._tables.put(spec.name, spec.as_json())
            self._apply()
        return spec.as_json()

    def remove(self, keyspace: str, table: str) -> Spec:
        """The table and its rows stay in the database."""
        from bolts.tables.spec import table_name

        name = table_name(keyspace, table)
        with self._changing:
            if (spec := self._tables.get(name)) is None:
                raise NotFound(f"There is no table {name!r}. {suggest(name, self._tables)}")
            self._tables.delete(name)
            self._apply()
        return spec

    def switch(self, *, on: bool, restart: bool = False) -> None:
        with self._changing:
            self._streams.put(NAME, msgspec.structs.replace(self._stream(), is_started=on))
            self._apply(restart)

    def await_applied(self) -> str | None:
        """None once the changes so far are in force, or else why they are not."""
        return self._runner.await_applied(NAME)

    def _stream(self) -> _Stream:
        if NAME not in self._streams:
            raise Conflict(
                "This pool has no source and target for tables. Run: topology tables FILE --submit"
            )
        return self._streams[NAME]

    def _create(self, ends: Ends, specs: list[TableSpec]) -> None:
        from bolts.tables.destinations import create_tables

        if not ends.target.startswith("duckdb:"):  # Its file is open in one process only: the worker.
            create_tables(ends.target, specs, launch_directory=self._runner.launch_directory(NAME))

    def _apply(self, restart: bool = False) -> None:
        stream, tables = self._stream(), self.tables()
        # With no table, messages would be read only to be dropped.
        is_active = stream.is_started and bool(tables)
        plan = Plan(build, msgspec.to_builtins(stream.ends), {ROUTE: tables, FILL: tables}, is_active)
        self._runner.apply(plan, restart)


def _read(specs: list[Spec]) -> list[TableSpec]:
    """Every pool has this service, and most never need the bolts."""
    from bolts.tables.spec import read_specs

    return list(read_specs(specs).values())
