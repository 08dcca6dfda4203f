"""The table service's routes. Paths and replies are those of Azure's IoT Hub to Cassandra connector."""

import os
import platform
import socket
import time
from typing import Any

import msgspec
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse

from cluster.services.tables.service import TableService
from cluster.services.tables.setup import Setup
from cluster.web.routes import Body, json_reply
from topology.api.errors import BadSetting
from topology.api.secrets import redact

MAX_SPEC_BYTES = 256 << 10


def table_routes(service: TableService) -> APIRouter:
    router = APIRouter()
    started_at = time.time()

    def once_applied(spec: Any) -> Response:
        """202 says that the change is stored, and takes effect when the stream is well again."""
        status = 202 if service.await_applied() else 200
        return Response(msgspec.json.format(msgspec.json.encode(spec)), status, media_type="application/json")

    def switch(done: str, *, on: bool, restart: bool = False) -> Response:
        service.switch(on=on, restart=restart)
        if trouble := service.await_applied():
            return PlainTextResponse(redact(f"Streaming is to be {done}, but: {trouble}"), 202)
        return PlainTextResponse(f"Streaming {done}")

    @router.get("/api/tables")
    def list_tables() -> Response:
        return json_reply(service.tables())

    @router.post("/api/tables")
    def add_table(body: Body) -> Response:
        return once_applied(service.add(_spec(body)))

    @router.delete("/api/tables/{keyspace}/{table}")
    def remove_table(keyspace: str, table: str) -> Response:
        return once_applied(service.remove(keyspace, table))

    @router.post("/api/streaming/start")
    def start() -> Response:
        return switch("started", on=True)

    @router.post("/api/streaming/stop")
    def stop() -> Response:
        return switch("stopped", on=False)

    @router.post("/api/streaming/restart")
    def restart() -> Response:
        return switch("restarted", on=True, restart=True)

    @router.post("/api/streaming/setup")
    def configure(body: Body, reset: bool = False) -> Response:
        return json_reply({"notices": service.configure(msgspec.json.decode(body, type=Setup), reset)})

    @router.get("/status")
    def status() -> Response:
        return json_reply({"streaming": service.health(), "runtime": _runtime(started_at), "os": _system()})

    return router


def _spec(body: bytes) -> Any:
    if len(body) > MAX_SPEC_BYTES:
        raise HTTPException(413, f"A table's spec is at most {MAX_SPEC_BYTES >> 10} KiB.")
    try:
        return msgspec.json.decode(body.decode("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadSetting(f"The body is not a table's spec as JSON in UTF-8: {error}") from None


def _runtime(started_at: float) -> dict[str, Any]:
    return {
        "startTime": int(started_at * 1000),
        "uptimeMsecs": int((time.time() - started_at) * 1000),
        "name": f"{os.getpid()}@{socket.gethostname()}",
        "vmName": f"{platform.python_implementation()} {platform.python_version()}",
    }


def _system() -> dict[str, Any]:
    return {
        "arch": platform.machine(),
        "name": platform.system(),
        "version": platform.release(),
        "processors": os.cpu_count(),
        "systemLoadAvg": os.getloadavg()[0],
    }
