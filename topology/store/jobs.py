"""What passes from one run of a topology to the next, and which workers may write it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from topology.api.errors import BadSetting
from topology.api.remembering import Layout
from topology.engine.keeping.summary import Summary, require_placeable
from topology.store.database import Transaction
from topology.store.scope import Scope


def start_notices(
    scope: Scope, graph: Mapping[str, Any], counts: Mapping[str, int], reset: bool
) -> list[str]:
    """What to tell whoever starts this described graph, at these sizes. Refuses what would be lost."""
    notices = stranded_notices(scope, counts)
    if not reset and (resuming := _resumable(scope, graph, counts)):
        notices.append(
            f"Topology {scope.topology!r} resumes where {', '.join(map(repr, resuming))} stopped. "
            "To start afresh, use --reset (reset=True)."
        )
    return notices


def _resumable(scope: Scope, graph: Mapping[str, Any], counts: Mapping[str, int]) -> list[str]:
    with scope.reading() as sql:
        query = "SELECT DISTINCT component FROM topology_positions WHERE topology = ? ORDER BY component"
        positioned = [name for (name,) in sql.execute(query, [scope.topology]).fetchall()]
        query = "SELECT component, body FROM topology_state WHERE topology = ? AND kind = 'summary'"
        pages = sql.execute(query, [scope.topology]).fetchall()
    holding: dict[str, list[Summary]] = {}
    for name, body in sorted(pages):
        if (summary := Summary.unpack(body)).holds:
            holding.setdefault(name, []).append(summary)
    keepers = {it["name"]: it for it in graph["components"] if it.get("keeps")}
    _refuse_orphans(scope, "positions", [name for name in positioned if name not in counts])
    _refuse_orphans(scope, "state", [name for name in holding if name not in keepers])
    for name, described in keepers.items():
        if counts[name] > 1 and described["single_task"]:
            raise BadSetting(described["single_task"])
        require_placeable(name, holding.get(name, ()), Layout.of(described, counts[name]))
    return list(dict.fromkeys([*positioned, *holding]))


def _refuse_orphans(scope: Scope, what: str, orphans: Sequence[str]) -> None:
    if orphans:
        raise BadSetting(
            f"Topology {scope.topology!r} has saved {what} for {', '.join(map(repr, orphans))}, "
            "which this graph no longer has. Keep the old name to resume, "
            "or start afresh with --reset (reset=True)."
        )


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
