"""Named records of any kind, for a pool. Their formats are their owners' affair."""

import msgspec

from topology.api.errors import BadSetting
from topology.store.database import Transaction


class _AnyFormat(msgspec.Struct):
    format: int


def require_format(what: str, body: bytes, known: int) -> None:
    """For a record that is a JSON object with the field `format`."""
    if (found := msgspec.json.decode(body, type=_AnyFormat).format) > known:
        raise BadSetting(
            f"The record of {what} has format {found}, and this release of Topology knows up "
            f"to {known}. Upgrade topology-streams here."
        )


def names(sql: Transaction, kind: str) -> list[str]:
    rows = sql.execute("SELECT name FROM topology_records WHERE kind = ? ORDER BY name", [kind]).fetchall()
    return [name for (name,) in rows]


def bodies(sql: Transaction, kind: str) -> dict[str, bytes]:
    query = "SELECT name, body FROM topology_records WHERE kind = ? ORDER BY name"
    return dict(sql.execute(query, [kind]).fetchall())


def get(sql: Transaction, kind: str, name: str) -> bytes | None:
    row = sql.execute(
        "SELECT body FROM topology_records WHERE kind = ? AND name = ?", [kind, name]
    ).fetchone()
    return bytes(row[0]) if row else None


def put(sql: Transaction, kind: str, name: str, body: bytes) -> None:
    sql.execute(
        "INSERT INTO topology_records VALUES (?, ?, ?) "
        "ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body",
        [kind, name, body],
    )


def delete(sql: Transaction, kind: str, name: str) -> None:
    sql.execute("DELETE FROM topology_records WHERE kind = ? AND name = ?", [kind, name])
