"""/metrics, /health, the OpenAPI document and JSON logs, from a real pool."""

import json
import re

import httpx
from prometheus_client.parser import text_string_to_metric_families

from cluster.client import Client
from cluster.web import openapi
from tests.support.pool import cli, write_project
from tests.support.waiting import wait_until

JOB = r"""
    import os
    from spouts import IterableSpout
    from topology import BadRecord, Bolt, TopologyBuilder

    class Check(Bolt):
        def prepare(self, context):
            self.context = context
            context.gauges["lag"] = 3
            context.log.info("two\nlines with %s", os.environ["SHOP_PASSWORD"])

        def execute(self, tup):
            if tup.n == 7:
                raise BadRecord("seven")
            self.context.count('odd "name"\n' + os.environ["SHOP_PASSWORD"], 2)

    builder = TopologyBuilder("shop")
    builder.set_spout("feed", IterableSpout([[n] for n in range(100)], outputs=["n"]))
    builder.set_bolt("check", Check(), 2).shuffle_grouping("feed")
    shop = builder.create_topology()
"""
SECRET = {"SHOP_PASSWORD": "swordfish-42"}


def get(path, *, authorized=True):
    client = Client()
    headers = {"Authorization": f"Bearer {client.token}"} if authorized else {}
    return httpx.get(client.url + path, headers=headers, timeout=60, trust_env=False)


def test_a_pool_serves_metrics_health_its_description_and_json_logs(start_pool, tmp_path):
    pool = start_pool(1, "--json-logs", env=SECRET)
    cli("submit", write_project(tmp_path / "shop", JOB), "--wait", env=SECRET)

    assert get("/metrics", authorized=False).status_code == 401
    health = get("/health", authorized=False)
    assert (health.text, set(health.headers)) == ("ok", {"date", "content-length", "content-type"})

    text = get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def total(metric, **labels):
        return sum(it.value for it in samples if it.name == metric and labels.items() <= it.labels.items())

    assert total("topology_executed_total", topology="shop", component="check") == 100
    assert total("topology_failed_total", component="check") == total("topology_dead_lettered_total") == 1
    assert total("topology_sent_total", component="feed", subscriber="check") == 100
    assert total("topology_counter_total", name='odd "name"\n***') == 198
    assert total("topology_lag", component="check", task="1") == 3
    assert total("topology_state", state="finished") == 1
    for histogram in ("topology_call_seconds", "topology_tree_seconds"):
        assert total(f"{histogram}_count") == total(f"{histogram}_bucket", le="+Inf") == 100

    described = get("/openapi.json").json()
    routes = {f"{method} {path}" for path, methods in described["paths"].items() for method in methods}
    assert {"get /metrics", "get /health", *openapi._REQUESTS, *openapi._REPLIES} <= routes
    assert (
        set(re.findall(r"schemas/([^\"]+)", json.dumps(described)))
        <= described["components"]["schemas"].keys()
    )
    assert get("/docs").status_code == 404

    assert any("is ready" in json.loads(line)["message"] for line in pool.output.split("\n")[:-1])

    def logged():
        entries = map(json.loads, cli("logs", "shop", "--json").stdout.splitlines())
        return {(it["author"], it["level"], it["logger"], it["message"]) for it in entries}

    lines = {("worker 0", "INFO", "shop.check[0]", "two"), ("worker 0", None, None, "lines with ***")}
    wait_until(lambda: lines <= logged(), logged)


def test_a_local_run_logs_json_and_nothing_else(tmp_path):
    done = cli("run", write_project(tmp_path / "shop", JOB), env=SECRET | {"TOPOLOGY_JSON_LOGS": "1"})
    entries = [json.loads(line) for line in done.stderr.splitlines()]
    assert ("topology.shop.check[1]", "two\nlines with ***") in [
        (it["logger"], it["message"]) for it in entries
    ]
    assert "1 dead letter" in entries[-1]["message"]
