"""What passes from one run of a topology to the next, and which workers may write it."""

from collections.abc import Collection

from topology.api.errors import BadSetting
from topology.store.database import Transaction
from topology.store.scope import Scope


def start_notices(scope: Scope, components: Collection[str], reset: bool) -> list[str]:
    """What to tell whoever starts a graph of these components."""
    notices = stranded_notices(scope, components)
    if not reset and (resuming := resumable(scope, components)):
        notices.append(
            f"Topology {scope.topology!r} resumes where {', '.join(map(repr, resuming))} stopped. "
            "To start afresh, use --reset (reset=True)."
        )
    return notices


def resumable(scope: Scope, components: Collection[str]) -> list[str]:
    """The components that have positions to resume from. Refuses a graph that would orphan some."""
    with scope.reading() as sql:
        query = "SELECT DISTINCT component FROM topology_positions WHERE topology = ? ORDER BY component"
        saved = [name for (name,) in sql.execute(query, [scope.topology]).fetchall()]
    if orphans := [name for name in saved if name not in components]:
        raise BadSetting(
            f"Topology {scope.topology!r} has saved positions for {', '.join(map(repr, orphans))}, "
            "which this graph no longer has. Keep the old name to resume, "
            "or start afresh with --reset (reset=True)."
        )
    return saved


def stranded_notices(scope: Scope, components: Collection[str]) -> list[str]:
    """A sentence for each journal that has messages, and no spout in this graph to emit them."""
    with scope.reading() as sql:
        query = "SELECT component, SUM(remaining) FROM topology_journal WHERE topology = ? GROUP BY component"
        counts = sql.execute(query, [scope.topology]).fetchall()
    return [
        f"Topology {scope.topology!r} keeps {count:,} unfinished messages in the journal of {name!r}, which "
        "this graph no longer has. A spout of that name will emit them."
        for name, count in sorted(counts)
        if name not in components
    ]


def forget(sql: Transaction, topology: str) -> None:
    """The next run starts afresh. Dead letters and journals stay, since nothing else has their messages."""
    sql.execute("DELETE FROM topology_positions WHERE topology = ?", [topology])


def set_aside(sql: Transaction, topology: str) -> None:
    """Keeps a copy for `restore`, under a name that no topology can have."""
    _copy(sql, topology, f"{topology}/before")


def restore(sql: Transaction, topology: str) -> None:
    _copy(sql, f"{topology}/before", topology)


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


def _copy(sql: Transaction, source: str, target: str) -> None:
    forget(sql, target)
    sql.execute(
        "INSERT INTO topology_positions SELECT ?, component, key, value "
        "FROM topology_positions WHERE topology = ?",
        [target, source],
    )
