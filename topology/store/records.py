"""Named records of any kind, for a pool. Their formats are their owners' affair."""

from topology.store.database import Transaction


def names(sql: Transaction, kind: str) -> list[str]:
    rows = sql.execute("SELECT name FROM topology_records WHERE kind = ? ORDER BY name", [kind]).fetchall()
    return [name for (name,) in rows]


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
