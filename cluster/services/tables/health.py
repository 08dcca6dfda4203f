"""The stream's health, as `GET /status` gives it."""

from collections.abc import Sized

from msgspec import Struct

from cluster.pool.views import TopologyView
from cluster.services.tables.setup import FILL, Ends


class Health(Struct, kw_only=True, rename="camel"):
    state: str
    healthy: bool = False
    problems: list[str] = []
    source: str | None = None
    tables: int = 0
    lag: int | None = None
    """Messages at the source that are not finished, where the source says."""
    messages_finished: int = 0
    rows_written: int = 0
    same_key: int = 0
    """Rows that replaced another of their batch, in a table whose key has the time."""
    dead_letters: int | None = None


def health_of(ends: Ends, is_started: bool, tables: Sized, view: TopologyView | None) -> Health:
    health = Health(state="failed", source=ends.source, tables=len(tables))
    if not view:
        health.problems = ["its topology does not run, since a submitted one has its name"]
        return health
    paused = "waiting for a table" if is_started else "stopped"
    health.state = {"active": "streaming", "inactive": paused}.get(view.state, view.state)
    health.healthy = view.healthy and view.state in ("active", "inactive")
    health.problems = view.problems
    if source := view.components.get(ends.source):
        health.lag = int(source.gauges["lag"]) if "lag" in source.gauges else None
        health.messages_finished = source.counters.acked
    if fill := view.components.get(FILL):
        health.rows_written = fill.counters.acked
        health.same_key = int(fill.gauges.get("same_key", 0))
    return health
