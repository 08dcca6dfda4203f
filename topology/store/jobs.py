"""Whether a run resumes or starts afresh."""

from collections.abc import Collection

from topology.api.errors import BadSetting
from topology.store.scope import Scope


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


def forget(scope: Scope) -> None:
    """The next run starts afresh. Dead letters stay."""
    with scope.writing() as sql:
        sql.execute("DELETE FROM topology_positions WHERE topology = ?", [scope.topology])


def resume_notice(topology: str, components: Collection[str]) -> str:
    names = ", ".join(map(repr, components))
    return f"Topology {topology!r} resumes where {names} stopped. To start afresh, use --reset (reset=True)."
