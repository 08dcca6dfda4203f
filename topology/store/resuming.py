"""Whether a graph can take up what earlier runs left, and what to tell whoever starts it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from topology.api.context import EXPENDABLE
from topology.api.errors import BadSetting
from topology.api.remembering import Layout
from topology.engine.keeping.summary import Summary, require_placeable
from topology.store.scope import Scope


def start_notices(
    scope: Scope, graph: Mapping[str, Any], counts: Mapping[str, int], reset: bool
) -> list[str]:
    """What to tell whoever starts this described graph, at these sizes. Refuses what would be lost."""
    notices = stranded_notices(scope, counts)
    if not reset and (names := _resumable(scope, graph, counts)):
        notices.append(
            f"Topology {scope.topology!r} resumes where {', '.join(map(repr, names))} stopped. "
            "To start afresh, use --reset (reset=True)."
        )
    return notices


def _resumable(scope: Scope, graph: Mapping[str, Any], counts: Mapping[str, int]) -> list[str]:
    with scope.reading() as sql:
        query = "SELECT DISTINCT component FROM topology_positions WHERE topology = ? AND key NOT LIKE ?"
        positioned = sorted(it for (it,) in sql.execute(query, [scope.topology, f"{EXPENDABLE}%"]).fetchall())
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
