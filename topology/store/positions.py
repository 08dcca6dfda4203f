"""How far each spout has read."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from topology.api.errors import BadSetting
from topology.store.scope import Scope


@dataclass(frozen=True)
class StoredPositions:
    scope: Scope
    component: str

    def load(self) -> dict[str, Any]:
        with self.scope.reading() as sql:
            rows = sql.execute(
                "SELECT key, value FROM topology_positions WHERE topology = ? AND component = ?",
                [self.scope.topology, self.component],
            ).fetchall()
        return {key: json.loads(value) for key, value in rows}

    def save(self, positions: Mapping[str, Any]) -> None:
        if any("\0" in key for key in positions):  # PostgreSQL has no such text.
            raise BadSetting(f"{self.component!r} saved a position whose key has a NUL character.")
        with self.scope.writing() as sql:
            sql.executemany(
                "INSERT INTO topology_positions VALUES (?, ?, ?, ?) "
                "ON CONFLICT (topology, component, key) DO UPDATE SET value = excluded.value",
                [(self.scope.topology, self.component, key, json.dumps(it)) for key, it in positions.items()],
            )
