"""What users have declared to a service, kept in the pool's store."""

from collections.abc import Iterator, Mapping

import msgspec

from topology.store import records
from topology.store.database import Database


class _Record(msgspec.Struct):
    format: int
    definition: msgspec.Raw


class Definitions[T](Mapping[str, T]):
    """Sorted by name. Any thread may read it while one changes it, and a change is durable on return."""

    def __init__(self, database: Database, kind: str, type: type[T], format: int) -> None:
        self._database = database
        self._kind = kind
        self._format = format
        with database.transaction(writes=False) as sql:
            bodies = records.bodies(sql, kind)
        self._by_name: dict[str, T] = {}
        for name, body in bodies.items():
            records.require_format(f"the {kind} {name!r}", body, format)
            definition = msgspec.json.decode(body, type=_Record).definition
            self._by_name[name] = msgspec.json.decode(definition, type=type)

    def __getitem__(self, name: str) -> T:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._by_name))

    def __len__(self) -> int:
        return len(self._by_name)

    def snapshot(self) -> dict[str, T]:
        """All at one moment, where `items()` could meet a deletion halfway."""
        return dict(sorted(self._by_name.items()))

    def put(self, name: str, definition: T) -> None:
        record = _Record(self._format, msgspec.Raw(msgspec.json.encode(definition)))
        with self._database.transaction() as sql:
            records.put(sql, self._kind, name, msgspec.json.encode(record))
        self._by_name = self._by_name | {name: definition}

    def delete(self, name: str) -> None:
        with self._database.transaction() as sql:
            records.delete(sql, self._kind, name)
        self._by_name = {other: it for other, it in self._by_name.items() if other != name}
