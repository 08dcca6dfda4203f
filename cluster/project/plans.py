"""What a service's topology has in place of a project. It may hold passwords, so only the store has it."""

from typing import Any

import msgspec

from topology.store import records
from topology.store.database import Database

FORMAT = 1
_KIND = "plan"


class StoredPlan(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    version: int = 0
    """Goes up with every change."""
    built_at: int = 0
    """The version that last changed `arguments`."""
    arguments: Any = None
    settings: dict[str, Any] = {}


def load(database: Database, topology: str) -> StoredPlan:
    with database.transaction(writes=False) as sql:
        body = records.get(sql, _KIND, topology)
    if body is None:
        return StoredPlan()
    records.require_format(repr(topology), body, FORMAT)
    return msgspec.json.decode(body, type=StoredPlan)


def save(database: Database, topology: str, plan: StoredPlan) -> None:
    with database.transaction() as sql:
        records.put(sql, _KIND, topology, msgspec.json.encode(plan))


def delete(database: Database, topology: str) -> None:
    with database.transaction() as sql:
        records.delete(sql, _KIND, topology)
