"""Streams, rules and their status, in the shapes of eKuiper's replies. None shows a password."""

from collections.abc import Mapping
from typing import Any

from bolts.rules.streams import StreamDefinition
from cluster.services.rules.catalog import StoredRule
from cluster.services.rules.graph import ACTIONS, SOURCE, topology_name
from cluster.services.rules.passwords import hide
from cluster.services.rules.service import RuleService

_FLAGS = ("SHARED", "STRICT_VALIDATION", "TEMP")


def stream_view(stream: StreamDefinition) -> dict[str, Any]:
    options: dict[str, Any] = {"format": "json", "type": "mqtt"}
    for name, value in stream.options.items():
        first, *rest = name.lower().split("_")
        options[first + "".join(map(str.title, rest))] = value.lower() == "true" if name in _FLAGS else value
    return {
        "Name": stream.name,
        "StreamFields": stream.describe_fields() or None,
        "Options": hide(options),
        "StreamType": 0,
        "Statement": hide(stream.sql),
    }


def rule_view(rule: StoredRule) -> dict[str, Any]:
    return dict(hide(rule.body), triggered=rule.is_started)


def rule_list(service: RuleService) -> list[dict[str, Any]]:
    rules = service.rules.snapshot()
    states = {name: _state_of_stream(service, name)[0] for name in {rule.stream for rule in rules.values()}}
    return [
        {
            "id": id,
            "name": rule.body.get("name") or id,
            "status": states[rule.stream] if rule.is_started else "stopped",
            "version": rule.body.get("version") or "",
            "trace": False,
            "tags": rule.body.get("tags") or [],
        }
        for id, rule in rules.items()
    ]


def rule_status(service: RuleService, id: str) -> dict[str, Any]:
    rule = service.rule(id)
    state, trouble = _state_of_stream(service, rule.stream) if rule.is_started else ("stopped", None)
    view, details = service.runner.view(name := topology_name(rule.stream)), service.runner.details(name)
    outlets = details.pop(f"{ACTIONS}[0]", {})
    own: dict[str, Any] = next((it[id] for it in details.values() if id in it), {})
    source = view.components.get(SOURCE) if view else None
    read = {"received": own.get("received", 0), "emitted": own.get("received", 0)}
    if source:
        read |= {"backlog": int(source.gauges.get("lag", 0)), "last_error": source.outage}
    metrics = _metrics(f"source_{rule.stream}_0", read) | _metrics("op_2_project_0", own)
    troubles = [trouble] if trouble else []
    for at, action in enumerate(rule.actions):
        outlet = outlets.get(action.key, {})
        metrics |= _metrics(f"sink_{action.kind}_{at}_0", outlet)
        if outlet.get("trouble") and (rule.is_started or outlet["backlog"]):
            troubles.append(
                f"{action.kind}_{at} waits, with {outlet['backlog']} to send: {outlet['trouble']}"
            )
        elif outlet.get("is_refused"):
            troubles.append(f"{action.kind}_{at} made a dead letter: {outlet['last_error']}")
    return {
        "status": state,
        "message": "; ".join(troubles)
        or "canceled manually" * (state == "stopped" and bool(rule.stopped_at)),
        "lastStartTimestamp": rule.started_at,
        "lastStopTimestamp": rule.stopped_at,
        "nextStartTimestamp": 0,
        **metrics,
    }


def _state_of_stream(service: RuleService, stream: str) -> tuple[str, str | None]:
    runner, name = service.runner, topology_name(stream)
    view, trouble = runner.view(name), service.faults.get(stream) or runner.trouble(name)
    if stream in service.faults or not view or view.state == "failed":
        return "stopped by error", trouble
    return "running" if runner.is_applied(name) else "starting", trouble


def _metrics(prefix: str, told: Mapping[str, Any]) -> dict[str, Any]:
    metrics = {
        "records_in_total": told.get("received", 0),
        "records_out_total": told.get("emitted", 0),
        "exceptions_total": told.get("failed", 0),
        "last_exception": told.get("last_error") or "",
        "last_exception_time": told.get("last_error_time", 0),
        "process_latency_us": round(told.get("latency", 0) * 1e6),
        "buffer_length": told.get("backlog", 0),
        "last_invocation": told.get("last_time", 0),
    }
    return {f"{prefix}_{name}": value for name, value in metrics.items()}
