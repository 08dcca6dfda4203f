"""The routes under /api: one for each verb, and those that hosts call."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from cluster.pool.operations import Operations
from cluster.pool.refusals import Conflict, NotFound
from cluster.pool.views import state_of
from cluster.wire.control import DRAIN_SECONDS, MAX_DRAIN_SECONDS, HostReport, Rebalance, Submission
from cluster.wire.display import displayable
from topology.api.reports import DeadLetter

Seconds = Annotated[float, Query(ge=0, le=MAX_DRAIN_SECONDS)]
Count = Annotated[int, Query(ge=0, lt=1 << 60)]
LetterLimit = Annotated[int, Query(ge=0, le=10_000)]


async def _body(request: Request) -> bytes:
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


def json_reply(content: Any) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def letters_reply(letters: list[DeadLetter]) -> Response:
    return json_reply([displayable(msgspec.structs.asdict(letter)) for letter in letters])


def topology_routes(pool: Operations) -> APIRouter:
    router = APIRouter(prefix="/api/topologies")

    @router.get("")
    def list_topologies() -> Response:
        return json_reply(pool.views())

    @router.post("")
    def submit(body: Body) -> Response:
        job, notices = pool.submit(msgspec.json.decode(body, type=Submission))
        return json_reply({"name": job.name, "notices": notices, "has_fallback": bool(job.fallback)})

    @router.get("/{name}")
    def status(name: str) -> Response:
        return json_reply(pool.view(name))

    @router.post("/{name}/activate")
    def activate(name: str) -> Response:
        return json_reply({"state": state_of(pool.set_active(name, True))})

    @router.post("/{name}/deactivate")
    def deactivate(name: str) -> Response:
        return json_reply({"state": state_of(pool.set_active(name, False))})

    @router.post("/{name}/rebalance")
    def rebalance(name: str, body: Body) -> Response:
        return json_reply(
            {"state": state_of(pool.rebalance(name, msgspec.json.decode(body, type=Rebalance)))}
        )

    @router.post("/{name}/kill")
    def kill(name: str, wait: Seconds = DRAIN_SECONDS) -> Response:
        return json_reply({"state": state_of(pool.kill(name, wait))})

    @router.post("/{name}/workers/{index}/disturb")
    def disturb(name: str, index: int, pause: Annotated[float | None, Query(ge=0)] = None) -> Response:
        pool.disturb(name, index, pause)
        return json_reply({})

    @router.get("/{name}/logs")
    def logs(name: str, cursor: Count = 0, tail: Count = 0) -> Response:
        logbook, name = pool.coordinator.logbook, pool.job(name).name
        return json_reply((logbook.tail(name, tail) if tail else logbook.read(name, cursor))._asdict())

    @router.get("/{name}/tap")
    def tap(name: str, component: str, cursor: int | None = None) -> Response:
        samples, cursor = pool.tap(name, component, cursor)
        return json_reply({"samples": samples, "cursor": cursor, "state": state_of(pool.job(name))})

    @router.get("/{name}/dead-letters")
    def dead_letters(name: str, skip: Count = 0, limit: LetterLimit = 1000) -> Response:
        return letters_reply(pool.dead_letters(name).read(skip=skip, limit=limit))

    @router.post("/{name}/dead-letters/replay")
    def replay(name: str) -> Response:
        return json_reply({"count": pool.replay_dead_letters(name), "state": state_of(pool.job(name))})

    @router.post("/{name}/dead-letters/purge")
    def purge(name: str) -> Response:
        return json_reply({"count": pool.dead_letters(name).purge()})

    return router


def host_routes(pool: Operations, state_is_shared: bool) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/hosts")
    def list_hosts() -> Response:
        hosts = [host for host in pool.coordinator.live_hosts.values() if not host.leaving]
        jobs = pool.coordinator.jobs.values()
        slotless = {member.life for job in jobs if job.version.is_service for member in job.members}
        used = [sum(it.life not in slotless for it in host.sightings) for host in hosts]
        return json_reply(
            [{"name": it.name, "slots": it.slots, "workers": used[at]} for at, it in enumerate(hosts)]
        )

    @router.post("/hosts")
    def report(body: Body) -> Response:
        report = msgspec.json.decode(body, type=HostReport)
        if not report.is_beside_pool and not state_is_shared:
            raise Conflict(
                "This pool keeps its state in a SQLite file, which other hosts cannot reach. "
                "For several hosts, start it with: topology pool --state postgresql://USER@HOST/DATABASE"
            )
        pool.coordinator.hear(report)
        return json_reply({})

    @router.get("/hosts/{id}/orders")
    def orders(id: str, unless: str = "", wait: Annotated[float, Query(ge=0, le=10)] = 0) -> Response:
        return json_reply(pool.coordinator.await_orders(id, unless, wait))

    @router.get("/projects/{digest}")
    def project(digest: str) -> Response:
        if (packed := pool.records.project(digest)) is None:
            raise NotFound("The pool has no such project.")
        return Response(packed, media_type="application/zip")

    return router
