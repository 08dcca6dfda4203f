"""What passes from one run of a topology to the next, and which workers may write it."""

from collections.abc import Collection

from topology.store.database import Transaction


def forget(sql: Transaction, topology: str) -> None:
    """The next run starts afresh. Dead letters and journals stay, since nothing else has their messages."""
    _delete(sql, "topology_positions", topology)
    _delete(sql, "topology_state", topology)


def set_aside(sql: Transaction, topology: str) -> None:
    """Keeps a copy of the positions for `restore`, under a name that no topology can have."""
    _copy(sql, topology, f"{topology}/before")
    _delete(sql, "topology_state", f"{topology}/before")


def reset_for_now(sql: Transaction, topology: str) -> None:
    """`forget`, after `set_aside`. Only then is state put back: else it may have had effects meanwhile."""
    _rename_state(sql, topology, f"{topology}/before")
    forget(sql, topology)


def restore(sql: Transaction, topology: str) -> None:
    _copy(sql, before := f"{topology}/before", topology)
    if sql.execute("SELECT 1 FROM topology_state WHERE topology = ? LIMIT 1", [before]).fetchone():
        _delete(sql, "topology_state", topology)
        _rename_state(sql, before, topology)


def set_lives(sql: Transaction, topology: str, lives: Collection[int]) -> None:
    """From this commit on, only these lives can write."""
    query = "SELECT life FROM topology_lives WHERE topology = ?"
    known = {life for (life,) in sql.execute(query, [topology]).fetchall()}
    for life in known.difference(lives):
        sql.execute("DELETE FROM topology_lives WHERE topology = ? AND life = ?", [topology, life])
    for life in set(lives) - known:
        sql.execute("INSERT INTO topology_lives VALUES (?, ?)", [topology, life])


def all_lives(sql: Transaction) -> set[int]:
    return {life for (life,) in sql.execute("SELECT life FROM topology_lives").fetchall()}


def _delete(sql: Transaction, table: str, topology: str) -> None:
    sql.execute(f"DELETE FROM {table} WHERE topology = ?", [topology])


def _rename_state(sql: Transaction, old: str, new: str) -> None:
    sql.execute("UPDATE topology_state SET topology = ? WHERE topology = ?", [new, old])


def _copy(sql: Transaction, source: str, target: str) -> None:
    _delete(sql, "topology_positions", target)
    sql.execute(
        "INSERT INTO topology_positions SELECT ?, component, key, value "
        "FROM topology_positions WHERE topology = ?",
        [target, source],
    )
