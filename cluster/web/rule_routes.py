"""eKuiper's REST API for streams and rules, with its replies and its error bodies."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from bolts.rules.errors import SqlError
from bolts.rules.streams import Create, Describe, Drop, parse_statement, parse_stream
from cluster.pool.refusals import NotFound
from cluster.services.rules import passwords, views
from cluster.services.rules.reading import Ruleset, Statement, as_rule, read_json, read_ruleset
from cluster.services.rules.service import RuleService
from cluster.web.routes import Body, json_reply
from topology.api.errors import BadSetting, TopologyError, Unavailable
from topology.api.secrets import redact

_UNCLASSIFIED, _NOT_FOUND, _SYNTAX, _PLANNING, _STREAM = 1000, 1002, 2001, 2201, 3000

_Route = Callable[..., Response]


def rule_routes(service: RuleService) -> APIRouter:
    router = APIRouter()
    router.add_api_route("/ping", lambda: Response(), name="ping")
    for routes in (_stream_routes, _rule_routes, _setting_routes):
        router.include_router(routes(service))
    return router


def _stream_routes(service: RuleService) -> APIRouter:
    router, answering = APIRouter(prefix="/streams"), _answering(code=_STREAM)

    @router.get("")
    def list_streams() -> Response:
        return json_reply(sorted(service.streams))

    @router.post("")
    @answering
    def create_stream(body: Body) -> Response:
        match parse_statement(sql := _sql_in(body)):
            case Create(stream=stream):
                service.put(Ruleset(streams=(sql,)), replace=False)
                return PlainTextResponse(f"Stream {stream.name} is created.", 201)
            case Describe(name=name):
                return show_stream(name)
            case Drop(name=name):
                return drop_stream(name)
        return list_streams()

    @router.get("/{name}")
    @answering
    def show_stream(name: str) -> Response:
        return json_reply(views.stream_view(service.stream(name)))

    @router.put("/{name}")
    @answering
    def replace_stream(name: str, body: Body) -> Response:
        if (named := parse_stream(sql := _sql_in(body)).name) != name:
            raise BadSetting(f"The statement is for the stream {named}, and the URL for {name}.")
        service.put(Ruleset(streams=(sql,)), replace=True)
        return PlainTextResponse(f"Stream {name} is replaced.")

    @router.delete("/{name}")
    @answering
    def drop_stream(name: str, force: str = "") -> Response:
        service.drop_stream(name, force=force.lower() in ("true", "1"))
        return PlainTextResponse(f"Stream {name} is dropped.")

    return router


def _rule_routes(service: RuleService) -> APIRouter:
    router, answering = APIRouter(prefix="/rules"), _answering()

    @router.get("")
    def list_rules() -> Response:
        return json_reply(views.rule_list(service))

    @router.post("")
    @answering
    def create_rule(body: Body) -> Response:
        (id,) = service.put(Ruleset(rules=(_rule_in(body),)), replace=False).rules
        return PlainTextResponse(f"Rule {id} was created successfully.", 201)

    @router.post("/validate")
    @_answering(status=422)
    def validate_rule(body: Body) -> Response:
        rule = _rule_in(body)
        change = service.check(Ruleset(rules=(rule | {"id": rule.get("id") or "unnamed"},)), replace=True)
        return json_reply({"valid": True, "sources": [it.stream for it in change.rules.values()]})

    @router.get("/{id}")
    @answering
    def show_rule(id: str) -> Response:
        return json_reply(views.rule_view(service.rule(id)))

    @router.put("/{id}")
    @answering
    def update_rule(id: str, body: Body) -> Response:
        service.put(Ruleset(rules=(_rule_in(body, id),)), replace=True)
        return PlainTextResponse(f"Rule {id} was updated successfully.")

    @router.delete("/{id}")
    @answering
    def delete_rule(id: str) -> Response:
        service.delete_rule(id)
        return PlainTextResponse(f"Rule {id} is dropped.")

    @router.post("/{id}/start")
    @answering
    def start_rule(id: str) -> Response:
        service.start(id)
        return PlainTextResponse(f"Rule {id} was started")

    @router.post("/{id}/stop")
    @answering
    def stop_rule(id: str) -> Response:
        service.stop(id)
        return PlainTextResponse(f"Rule {id} was stopped.")

    @router.post("/{id}/restart")
    @answering
    def restart_rule(id: str) -> Response:
        service.start(id, afresh=True)
        return PlainTextResponse(f"Rule {id} was restarted")

    @router.get("/{id}/status")
    @answering
    def rule_status(id: str) -> Response:
        return json_reply(views.rule_status(service, id))

    return router


def _setting_routes(service: RuleService) -> APIRouter:
    router, answering = APIRouter(), _answering()

    @router.put("/ruleset")
    @answering
    def apply_ruleset(body: Body) -> Response:
        change = service.put(read_ruleset("The file", body), replace=True)
        return json_reply({"streams": list(change.streams), "rules": list(change.rules)})

    @router.put("/metadata/sources/{type}/confKeys/{key}")
    @answering
    def put_conf_key(type: str, key: str, body: Body) -> Response:
        service.put(Ruleset(conf_keys={f"{type}/{key}".lower(): read_json("The body", body)}), replace=True)
        return Response()

    return router


def _rule_in(body: bytes, id: str = "") -> dict[str, Any]:
    return as_rule(read_json("The body", body), id)


def _sql_in(body: bytes) -> str:
    return Statement.read("The body", read_json("The body", body)).sql


def _answering(status: int = 400, code: int | None = None) -> Callable[[_Route], _Route]:
    """Has a route's refusals answered as eKuiper does."""

    def decorate(route: _Route) -> _Route:
        @wraps(route)
        def answer(*arguments: Any, **named: Any) -> Response:
            try:
                return route(*arguments, **named)
            except NotFound as error:
                return _refusal(404, _NOT_FOUND, error)
            except Unavailable as error:
                return _refusal(503, _UNCLASSIFIED, error)
            except SqlError as error:
                return _refusal(status, code or (_SYNTAX if error.is_syntax else _PLANNING), error)
            except TopologyError as error:
                return _refusal(status, code or _UNCLASSIFIED, error)

        return answer

    return decorate


def _refusal(status: int, code: int, error: Exception) -> Response:
    return JSONResponse({"error": code, "message": passwords.hide(redact(str(error)))}, status)
