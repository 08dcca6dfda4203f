"""The measurements, for Prometheus and for the dashboard."""

from fastapi import APIRouter, Response
from msgspec import Struct
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from cluster.web.metrics.bottleneck import Bottleneck
from cluster.web.metrics.monitor import Monitor, Observed
from cluster.web.metrics.prometheus import TopologyCollector
from cluster.web.metrics.watch import Watch
from cluster.web.routes import json_reply


class Summary(Struct, kw_only=True):
    name: str
    state: str
    healthy: bool
    problems: list[str]
    workers: int
    throughput: float
    """Messages a second, from all its spouts."""
    failed: float
    """Failures and timeouts a second, at all its bolts."""
    bottleneck: Bottleneck | None


class Overview(Struct):
    is_local: bool
    topologies: list[Summary]


def metric_routes(monitor: Monitor, *, is_local: bool) -> APIRouter:
    router = APIRouter()

    @router.get("/metrics", response_class=Response)
    def prometheus_metrics() -> Response:
        return Response(generate_latest(TopologyCollector(monitor)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/api/overview")
    def overview() -> Response:
        summaries = [_summary(it, monitor.watches.get(it.view.name) or Watch()) for it in monitor.observe()]
        return json_reply(Overview(is_local, summaries))

    @router.get("/api/topologies/{name}/live")
    def live_rates(name: str) -> Response:
        return json_reply(monitor.watch(name).live)

    @router.get("/api/topologies/{name}/history")
    def history(name: str, component: str, since: float = 0) -> Response:
        return json_reply(monitor.watch(name).history(component, since))

    return router


def _summary(observed: Observed, watch: Watch) -> Summary:
    view, live = observed.view, watch.live
    spouts = {name for name, it in view.components.items() if it.kind == "spout"}
    return Summary(
        name=view.name,
        state=view.state,
        healthy=view.healthy,
        problems=view.problems,
        workers=len(view.workers),
        throughput=sum(it.throughput for name, it in live.components.items() if name in spouts),
        failed=sum(it.failed + it.timed_out for name, it in live.components.items() if name not in spouts),
        bottleneck=live.bottleneck,
    )
