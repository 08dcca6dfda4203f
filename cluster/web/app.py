"""Puts the routes behind the gate, and turns errors into answers."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import anyio.to_thread
import msgspec
from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import JSONResponse

from cluster.pool.operations import Operations
from cluster.pool.refusals import Conflict, NotFound
from cluster.services.runner import Runner
from cluster.services.tables.service import TableService
from cluster.web.dashboard.logins import Logins
from cluster.web.dashboard.routes import dashboard_routes
from cluster.web.deferred import Deferred
from cluster.web.gate import Gate
from cluster.web.metrics.monitor import Monitor
from cluster.web.metrics.routes import metric_routes
from cluster.web.openapi import describe
from cluster.web.routes import host_routes, topology_routes
from cluster.web.table_routes import table_routes
from topology.api.errors import BadSetting, GraphError, Unavailable
from topology.api.secrets import redact

_STATUSES = {
    BadSetting: 400,
    GraphError: 400,
    msgspec.DecodeError: 400,
    NotFound: 404,
    Conflict: 409,
    Unavailable: 503,
}
_RULE_PATHS = ("/streams", "/rules", "/metadata", "/ping", "/openapi.json")
# Each host keeps one thread waiting for its orders.
_THREADS = 1000


def make_base_app(monitor: Monitor, logins: Logins, *, is_local: bool) -> FastAPI:
    """What a pool and a local run both serve."""
    app = FastAPI(
        title="Topology",
        docs_url=None,
        redoc_url=None,
        lifespan=_lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.openapi = partial(describe, app)  # type: ignore[method-assign]
    app.include_router(dashboard_routes(logins))
    app.include_router(metric_routes(monitor, is_local=is_local))
    for kind, status in _STATUSES.items():
        app.add_exception_handler(kind, _answer_with(status))
    return app


def make_app(
    pool: Operations, runner: Runner, monitor: Monitor, logins: Logins, state_is_shared: bool
) -> Gate:
    app = make_base_app(monitor, logins, is_local=False)
    app.include_router(topology_routes(pool))
    app.include_router(host_routes(pool, state_is_shared))
    app.include_router(table_routes(TableService(runner)))
    with_rules = Deferred(app, _RULE_PATHS, lambda: _rule_routes(runner))
    if runner.has_definitions("stream"):
        with_rules.load()
    return Gate(with_rules, logins)


def _rule_routes(runner: Runner) -> APIRouter:
    from cluster.services.rules.service import RuleService
    from cluster.web.rule_routes import rule_routes

    return rule_routes(RuleService(runner))


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
    yield


def _answer_with(status: int) -> Callable[[Request, Exception], JSONResponse]:
    return lambda request, error: JSONResponse({"detail": redact(str(error))}, status)
