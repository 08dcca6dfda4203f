"""Whatever happens to one rule or its far side, nothing is lost."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from tests.services.rules.site import new_site
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import wait_until


def numbers(records):
    return [record["n"] for record in records]


@contextmanager
def under_load(site, stream, burst, rate):
    """Publishes rising numbers. The future that it gives has their count afterwards."""
    enough = threading.Event()

    def publish():
        count = 0
        while not enough.is_set():
            site.broker.flood(stream, [b'{"n": %d}' % (count + n) for n in range(burst)], rate=rate)
            count += burst
        return count

    with ThreadPoolExecutor() as threads:
        try:
            yield threads.submit(publish)
        finally:
            enough.set()


def test_a_rule_that_gains_and_loses_its_state_under_load_gets_each_message_once(site):
    stream, action = site.stream(), site.rest("/all", sendSingle=False, lingerInterval=20)
    plain, remembering = f"SELECT n FROM {stream}", f"SELECT n, lag(n) AS before FROM {stream}"
    id = site.rule(plain, action)
    with under_load(site, stream, burst=1000, rate=3000) as publishing:
        for sql in [remembering, plain] * 4:
            site.await_posted("/all", len(site.posted("/all")) + 100)
            site.ok("PUT", f"/rules/{id}", {"sql": sql, "actions": [action]})
    count = publishing.result()
    wait_until(lambda: count - 1 in numbers(site.posted("/all")))
    assert numbers(site.posted("/all")) == list(range(count))


def test_rules_come_and_go_under_load_and_the_others_lose_nothing(site):
    stream = site.stream()
    first = site.rule(f"SELECT n FROM {stream}", {"log": {}})
    site.rule(
        f"SELECT n, lag(n) AS before FROM {stream}", site.rest("/all", sendSingle=False, lingerInterval=20)
    )
    pid = site.topology(stream)["workers"][0]["pid"]
    with under_load(site, stream, burst=100, rate=1000) as publishing:
        site.await_posted("/all", 1)
        site.ok("DELETE", f"/rules/{first}")
        for sql in ["n / 0 FROM {}", "avg(n) FROM {} GROUP BY TumblingWindow(ms, 100)", "lag(n) FROM {}"]:
            id = site.rule(f"SELECT {sql.format(stream)}", site.mqtt("other"))
            site.await_status(id, lambda it: it["op_2_project_0_records_in_total"])
            site.ok(
                "PUT", f"/rules/{id}", {"sql": f"SELECT * FROM {stream}", "actions": [site.mqtt("other")]}
            )
            for verb in ("restart", "stop", "start"):
                site.ok("POST", f"/rules/{id}/{verb}")
            site.ok("DELETE", f"/rules/{id}")
    count = publishing.result()
    assert site.await_posted("/all", count) == [
        {"n": 0},
        *({"n": n, "before": n - 1} for n in range(1, count)),
    ]
    assert site.topology(stream)["workers"][0]["pid"] == pid


def test_far_sides_that_are_down_slow_or_wrong_hold_up_no_one_and_lose_nothing(site):
    stream, released, everything = site.stream(), threading.Event(), list(range(50))
    statuses = {"/wrong": 404, "/down": 503}

    def answer(request):
        if request.path.startswith("/slow"):
            released.wait(120)
        return (
            422
            if request.path == "/picky" and request.records == [{"n": 7}]
            else statuses.get(request.path, 204)
        )

    site.web.answer, sql = answer, f"SELECT n FROM {stream}"
    with Mosquitto() as far:
        far.stop()
        paths = ["/slow1", "/slow2", "/slow3", "/wrong", "/down", "/picky", "/well"]
        ids = {path: site.rule(sql, site.rest(path)) for path in paths}
        ids["mqtt"] = site.rule(sql, site.mqtt("far", server=far.url()), site.rest("/beside"))
        site.send(stream, *({"n": n} for n in everything))
        assert (
            numbers(site.await_posted("/well", 50)) == numbers(site.await_posted("/beside", 50)) == everything
        )
        for name, words in [("/wrong", "answers 404"), ("/down", "answers 503"), ("mqtt", str(far.port))]:
            status = site.await_status(ids[name], lambda it: "waits, with 50 to send" in it["message"])
            assert status["status"] == "running"
            assert words in status["message"]
        far.start()
        site.await_status(
            ids["mqtt"], lambda it: it["sink_mqtt_0_0_records_out_total"] == 50 and not it["message"]
        )
        site.ok("DELETE", f"/rules/{ids['mqtt']}")
    released.set()
    del statuses["/down"]
    site.ok("PUT", f"/rules/{ids['/wrong']}", {"sql": sql, "actions": [site.rest("/right")]})
    for path in ("/slow1", "/slow2", "/slow3", "/down", "/right"):
        assert numbers(site.await_posted(path, 50)) == everything

    assert numbers(site.await_posted("/picky", 49)) == [n for n in everything if n != 7]
    (letter,) = wait_until(lambda: site.letters(stream))
    assert letter["values"]["rows"] == [{"n": 7}]
    assert f"{ids['/picky']}/rest" in letter["reason"]
    site.web.answer = lambda request: 204
    site.ok("POST", f"/api/topologies/stream-{stream}/dead-letters/replay")
    assert site.await_posted("/picky", 50)[-1] == {"n": 7}
    assert numbers(site.posted("/well")) == everything


def test_what_a_deleted_rule_or_stream_had_not_sent_can_be_replayed_into_its_successor(site):
    stream = site.stream()
    site.web.answer = lambda request: 404 if request.path == "/wrong" else 204
    id = site.rule(sql := f"SELECT n FROM {stream}", site.rest("/wrong"))
    site.send(stream, {"n": 1}, {"n": 2})
    site.await_status(id, lambda it: it["sink_rest_0_0_buffer_length"] == 2)
    site.ok("DELETE", f"/rules/{id}")
    site.ok("POST", "/rules", {"id": id, "sql": sql, "actions": [site.rest("/right")]})
    wait_until(lambda: len(site.letters(stream)) == 2)
    site.ok("POST", f"/api/topologies/stream-{stream}/dead-letters/replay")
    assert numbers(site.await_posted("/right", 2)) == [1, 2]
    wait_until(lambda: not site.letters(stream))

    site.web.answer = lambda request: 503
    site.send(stream, {"n": 3}, {"n": 4})
    site.await_status(
        id, lambda it: it["sink_rest_0_0_records_out_total"] == it["sink_rest_0_0_buffer_length"] == 2
    )
    site.ok("DELETE", f"/streams/{stream}?force=true")
    assert [it["values"]["rows"] for it in site.letters(stream)] == [[{"n": 3}], [{"n": 4}]]

    # A new stream of that name inherits the dead letters, and no message from in between.
    site.web.answer = lambda request: 204
    site.send(stream, {"n": 5})
    site.ok("PUT", f"/streams/{stream}", {"sql": f'CREATE STREAM {stream} () WITH (DATASOURCE="{stream}")'})
    site.ok("POST", f"/rules/{id}/start")
    site.send(stream, {"n": 6})
    assert numbers(site.await_posted("/right", 3)) == [1, 2, 6]
    site.ok("POST", f"/api/topologies/stream-{stream}/dead-letters/replay")
    assert numbers(site.await_posted("/right", 5)) == [1, 2, 6, 3, 4]


def test_a_worker_kill_and_a_pool_restart_keep_lag_averages_and_backlogs(topology_home):
    with new_site(topology_home) as site:
        stream = site.stream("n BIGINT, ts BIGINT", TIMESTAMP="ts")
        site.web.answer = lambda request: 503 if request.path == "/held" else 204
        site.rule(f"SELECT n, lag(n) AS before FROM {stream}", site.rest("/lag"))
        average = (
            f"SELECT avg(n * 1.0) AS mean, window_end() AS ts FROM {stream} GROUP BY TumblingWindow(ss, 10)"
        )
        site.rule(average, site.rest("/mean"), options={"isEventTime": True, "lateTolerance": 0})
        site.rule(f"SELECT n FROM {stream}", site.rest("/held"))
        site.ok(
            "POST", f"/rules/{(stopped := site.rule(f'SELECT n FROM {stream}', site.rest('/stopped')))}/stop"
        )

        def distinct(path):
            """What was sent just before a kill may be sent again."""
            return [json.loads(it) for it in dict.fromkeys(map(json.dumps, site.posted(path)))]

        def send(n, ts):
            site.send(stream, {"n": n, "ts": ts})
            wait_until(lambda: n in numbers(site.posted("/lag")), site.describe)

        send(1, 1000)
        os.kill(site.topology(stream)["workers"][0]["pid"], signal.SIGKILL)
        send(2, 2000)
        site.pool.process.terminate()
        site.pool.process.wait()
        site.send(stream, {"n": 6, "ts": 3000})
        site.pool.start()
        send(100, 10_000)
        send(0, 30_000)
        site.web.answer = lambda request: 204
        wait_until(lambda: len(distinct("/mean")) >= 2 and len(distinct("/held")) >= 5, site.describe)
        assert [it.get("before") for it in distinct("/lag")] == [None, 1, 2, 6, 100]
        assert distinct("/mean")[:2] == [{"mean": 3, "ts": 10_000}, {"mean": 100, "ts": 20_000}]
        assert numbers(distinct("/held")) == [1, 2, 6, 100, 0]
        assert (site.status(stopped)["status"], site.posted("/stopped")) == ("stopped", [])


@pytest.mark.soak
def test_300_rules_share_one_small_worker(site):
    stream = site.stream("n BIGINT")
    actions = [site.mqtt(f"many/{n}") if n % 2 else site.rest(f"/many/{n}") for n in range(300)]
    rules = [
        {"id": f"r{n}", "sql": f"SELECT n FROM {stream} WHERE n % 300 = {n}", "actions": [action]}
        for n, action in enumerate(actions)
    ]
    site.ok("PUT", "/ruleset", {"rules": rules})
    with site.broker.listening("many/#") as messages:
        site.broker.flood(stream, [b'{"n": %d}' % n for n in range(900)])
        wait_until(lambda: len(messages) >= 450 and len(site.web.accepted) >= 450, site.describe)
    arrived = [(f"/{it.topic}", it.payload) for it in messages] + [
        (it.path, it.body) for it in site.web.accepted
    ]
    assert sorted(arrived) == sorted((f"/many/{n % 300}", b'{"n":%d}' % n) for n in range(900))
    (worker,) = site.topology(stream)["workers"]
    process = psutil.Process(worker["pid"])
    assert process.memory_info().rss < 200e6
    assert (
        len([it for it in process.net_connections() if it.raddr and it.raddr.port == site.broker.port]) == 2
    )
    site.ok("DELETE", f"/streams/{stream}?force=true")
