"""Adds to FastAPI's OpenAPI document what it cannot see: the gate, and the bodies that msgspec handles."""

from typing import Any

import msgspec
from fastapi import FastAPI

from cluster.pool.logbook import Page
from cluster.pool.views import TopologyView
from cluster.services.tables.setup import Setup
from cluster.web.gate import HEALTH_PATH
from cluster.web.metrics.routes import Overview
from cluster.web.metrics.watch import Live
from cluster.wire.control import HostReport, Orders, Rebalance, Submission
from topology.api.reports import DeadLetter

_Object = dict[str, Any]


class StreamStatement(msgspec.Struct):
    sql: str


_REQUESTS: dict[str, Any] = {
    "post /api/topologies": Submission,
    "post /api/topologies/{name}/rebalance": Rebalance,
    "post /api/hosts": HostReport,
    "post /api/tables": _Object,
    "post /api/streaming/setup": Setup,
    "post /streams": StreamStatement,
    "put /streams/{name}": StreamStatement,
    "post /rules": _Object,
    "post /rules/validate": _Object,
    "put /rules/{id}": _Object,
    "put /ruleset": _Object,
    "put /metadata/sources/{type}/confKeys/{key}": _Object,
}
_REPLIES: dict[str, Any] = {
    "get /api/overview": Overview,
    "get /api/topologies": list[TopologyView],
    "get /api/topologies/{name}": TopologyView,
    "get /api/topologies/{name}/live": Live,
    "get /api/topologies/{name}/history": dict[str, list[float | None]],
    "get /api/topologies/{name}/logs": msgspec.defstruct("LogPage", list(Page.__annotations__.items())),
    "get /api/topologies/{name}/dead-letters": list[DeadLetter],
    "get /api/hosts/{id}/orders": Orders | None,
}


def describe(app: FastAPI) -> _Object:
    document = FastAPI.openapi(app)
    types = [*_REQUESTS.values(), *_REPLIES.values()]
    schemas, named = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    requests = dict(zip(_REQUESTS, schemas, strict=False))
    replies = dict(zip(_REPLIES, schemas[len(_REQUESTS) :], strict=True))
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            operation["responses"]["401"] = {"description": "The token is missing or wrong"}
            if schema := requests.get(f"{method} {path}"):
                operation["requestBody"] = {"required": True, **_json(schema)}
            if schema := replies.get(f"{method} {path}"):
                operation["responses"]["200"] |= _json(schema)
    health = {"summary": "Health", "security": [], "responses": {"200": {"description": "The text 'ok'"}}}
    components = document.setdefault("components", {})
    components.setdefault("schemas", {}).update(named)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {
        "security": [{"token": []}],
        "paths": document["paths"] | {HEALTH_PATH: {"get": health}},
    }


def _json(schema: _Object) -> _Object:
    return {"content": {"application/json": {"schema": schema}}}
