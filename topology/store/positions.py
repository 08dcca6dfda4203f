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
        rows = [(self.scope.topology, self.component, *self._row(*each)) for each in positions.items()]
        with self.scope.writing() as sql:
            sql.executemany(
                "INSERT INTO topology_positions VALUES (?, ?, ?, ?) "
                "ON CONFLICT (topology, component, key) DO UPDATE SET value = excluded.value",
                rows,
            )

    def _row(self, key: object, value: object) -> tuple[str, str]:
        if not isinstance(key, str) or "\0" in key:  # PostgreSQL has no such text.
            raise BadSetting(f"{self.component!r} saved a position under {key!r}. A key is text with no NUL.")
        try:
            return key, json.dumps(value)
        except TypeError as error:
            raise BadSetting(
                f"{self.component!r} cannot save the position {key!r}: {error}. "
                "Use numbers, text, lists and dicts."
            ) from None
