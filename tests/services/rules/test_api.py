"""The REST API's replies and refusals."""

import json

import httpx
import pytest

from tests.support.mosquitto import Mosquitto
from tests.support.pool import cli, refusal, write_project
from tests.support.waiting import free_port, wait_until

LOG = [{"log": {}}]


def said(answer):
    return answer.status_code, answer.text


def refused(answer):
    assert answer.json().keys() == {"error", "message"}
    return answer.status_code, answer.json()["error"]


def test_a_streams_life(site):
    sql = 'CREATE STREAM demo (t FLOAT) WITH (DATASOURCE="a/#", SHARED="true")'
    assert said(site.call("GET", "/ping")) == (200, "")
    assert said(site.call("POST", "/streams", {"sql": sql})) == (201, "Stream demo is created.")
    assert refused(site.call("POST", "/streams", {"sql": sql})) == (400, 3000)
    assert (
        site.ok("GET", "/streams").json()
        == site.ok("POST", "/streams", {"sql": "SHOW STREAMS"}).json()
        == ["demo"]
    )
    shown = site.ok("GET", "/streams/demo").json()
    assert (shown["Name"], shown["StreamFields"]) == ("demo", [{"Name": "t", "FieldType": "float"}])
    assert shown["Options"] == {"datasource": "a/#", "format": "json", "type": "mqtt", "shared": True}
    assert refused(site.call("PUT", "/streams/other", {"sql": sql})) == (400, 3000)
    assert said(site.call("PUT", "/streams/demo", {"sql": sql})) == (200, "Stream demo is replaced.")
    id = site.rule("SELECT t FROM demo", *LOG, triggered=False)
    assert refused(site.call("DELETE", "/streams/demo")) == (400, 3000)
    assert said(site.call("DELETE", "/streams/demo?force=true")) == (200, "Stream demo is dropped.")
    assert (
        refused(site.call("DELETE", "/streams/demo"))
        == refused(site.call("GET", "/streams/demo"))
        == (404, 1002)
    )
    assert refused(site.call("POST", f"/rules/{id}/start")) == (400, 2201)
    assert site.ok("GET", "/api/topologies").json() == []


def test_a_rules_life(site):
    stream = site.stream()
    rule = {"id": "one", "sql": f"SELECT n, lag(n) AS before FROM {stream}", "actions": [site.rest("/one")]}
    witness = site.rule(f"SELECT n FROM {stream}", site.rest("/all"))

    expected = [{"n": 1}, {"n": 2, "before": 1}, {"n": 4}, {"n": 5}, {"n": 6, "before": 5}, {"n": -7}]

    def step(n, method, path, body, reply):
        assert site.ok(method, path, body).text == reply
        site.send(stream, {"n": n})
        site.await_posted("/all", n)
        site.await_posted("/one", sum(abs(row["n"]) <= n for row in expected))

    assert site.ok("POST", "/rules/validate", rule).json() == {"valid": True, "sources": [stream]}
    step(1, "POST", "/rules", rule, "Rule one was created successfully.")
    assert refused(site.call("POST", "/rules", rule)) == (400, 1000)
    assert site.ok("GET", "/rules/one").json() == rule | {"triggered": True}
    step(2, "POST", "/rules/one/start", None, "Rule one was started")
    step(3, "POST", "/rules/one/stop", None, "Rule one was stopped.")
    assert {it["id"]: it["status"] for it in site.ok("GET", "/rules").json()} == {
        "one": "stopped",
        witness: "running",
    }
    step(4, "POST", "/rules/one/start", None, "Rule one was started")
    step(5, "POST", "/rules/one/restart", None, "Rule one was restarted")
    assert refused(site.call("PUT", "/rules/one", rule | {"sql": "SELECT"})) == (400, 2001)
    step(6, "PUT", "/rules/one", rule | {"name": "First"}, "Rule one was updated successfully.")
    step(
        7,
        "PUT",
        "/rules/one",
        rule | {"sql": f"SELECT -n AS n FROM {stream}"},
        "Rule one was updated successfully.",
    )
    step(8, "DELETE", "/rules/one", None, "Rule one is dropped.")
    for method, path in [
        ("GET", ""),
        ("DELETE", ""),
        ("GET", "/status"),
        ("POST", "/start"),
        ("POST", "/stop"),
    ]:
        assert refused(site.call(method, f"/rules/one{path}")) == (404, 1002)
    status = site.await_status(witness, lambda it: it["sink_rest_0_0_records_out_total"] == 8)
    assert (status["status"], status["message"], status[f"source_{stream}_0_records_in_total"]) == (
        "running",
        "",
        8,
    )
    assert site.posted("/one") == expected
    assert site.letters(stream) == []


def test_mistakes_are_refused_with_the_nearest_name(site):
    stream = site.stream("temperature FLOAT")
    rule = {"id": "r", "sql": f"SELECT * FROM {stream}", "actions": LOG}
    mistakes = [
        (rule | {"sql": f"SELECT temprature FROM {stream}"}, 2201, "'temperature'"),
        (rule | {"sql": f"SELECT * FROM {stream}x"}, 2201, f"Did you mean '{stream}'"),
        (rule | {"sql": f"SELECT * FORM {stream}"}, 2001, "column 10"),
        (rule | {"id": "a b"}, 1000, "an id is"),
        (rule | {"actions": []}, 1000, "needs 1 to 32 actions"),
        (rule | {"actions": [{"mqqt": {}}]}, 1000, "Did you mean 'mqtt'"),
        (rule | {"actions": [{"log": 5}]}, 1000, "must be a JSON object"),
        (rule | {"actions": [site.rest("/", sendSingel=True)]}, 1000, "Did you mean 'sendSingle'"),
        (rule | {"options": {"isEventTme": True}}, 1000, "Did you mean 'isEventTime'"),
        (rule | {"options": {"cron": "* * * * *"}}, 1000, "'cron' is not supported"),
        (rule | {"options": {"lateTolerance": "soon"}}, 1000, "milliseconds"),
        ("", 1000, "not valid JSON"),
        ("[]", 1000, "must be a JSON object"),
        ('{"id": "a", "id": "b"}', 1000, "comes twice"),
        ('{"id": "\\ud800"}', 1000, "not valid JSON"),
        ("[" * 100_000, 1000, "nested"),
    ]
    for body, code, words in mistakes:
        for path, status in [("/rules", 400), ("/rules/validate", 422)]:
            assert refused(answer := site.call("POST", path, body)) == (status, code)
            assert words in answer.json()["message"]
    for options, words in [
        ('DATASOURCE="a", TYPE="kafak"', "Did you mean 'kafka'"),
        ('DATASOURCE="a", TYPE="kafka"', "brokers"),
        ('DATASOURCE="a", CONF_KEY="defalt"', "Did you mean 'default'"),
        ("""DATASOURCE="a", EXTRA='{"sever": "x"}'""", "Did you mean 'server'"),
        ('DATASOURCE="a/#/b"', "a/#/b"),
        ('FORMAT="json"', "needs a DATASOURCE"),
    ]:
        answer = site.call("POST", "/streams", {"sql": f"CREATE STREAM s () WITH ({options})"})
        assert refused(answer) == (400, 3000)
        assert words in answer.json()["message"]
    assert (site.ok("GET", "/rules").json(), site.ok("GET", "/streams").json()) == ([], [stream])


def test_a_rules_keys_ignore_case(site):
    rule = {"ID": "a", "SQL": f"SELECT * FROM {site.stream()}", "Name": "First", "Triggered": False}
    site.ok("POST", "/rules", rule := rule | {"Actions": LOG})
    assert site.ok("GET", "/rules/a").json() == {key.lower(): it for key, it in rule.items()}
    assert site.ok("GET", "/rules").json()[0]["name"] == "First"
    assert "has another id" in site.call("PUT", "/rules/b", rule).text


@pytest.mark.parametrize("path", ["/rules", "/streams", "/ping"])
def test_it_needs_the_token(site, path):
    address = (site.pool.home / "pool" / "address").read_text()
    assert httpx.get(address + path, trust_env=False).status_code == 401


def test_a_file_with_a_mistake_changes_nothing(site, tmp_path):
    rules = [{"id": id, "sql": f"SELECT {it} FROM s", "actions": LOG} for id, it in [("a", "t"), ("b", "x")]]
    file = tmp_path / "rules.json"
    file.write_text(
        json.dumps({"streams": ['CREATE STREAM s (t FLOAT) WITH (DATASOURCE="s")'], "rules": rules})
    )
    assert "Rule b: Line 1, column 8" in refusal("rules", "apply", file)
    assert site.ok("GET", "/streams").json() == []


def test_a_stream_changes_under_its_rules(site):
    stream = site.stream("a BIGINT")
    id = site.rule(f"SELECT * FROM {stream} WHERE a > 0", site.rest("/out"), *LOG)
    pid = site.topology(stream)["workers"][0]["pid"]

    def replace(columns, topic):
        sql = f'CREATE STREAM {stream} ({columns}) WITH (DATASOURCE="{topic}")'
        return site.call("PUT", f"/streams/{stream}", {"sql": sql})

    assert f"Rule {id} would break" in replace("b BIGINT", stream).text
    assert replace("a BIGINT, b BIGINT", stream).is_success
    site.send(stream, {"a": 1, "b": 2, "c": 3})
    site.await_posted("/out", 1)
    assert site.topology(stream)["workers"][0]["pid"] == pid
    assert replace("a BIGINT", "moved").is_success
    site.send("moved", {"a": 4, "b": 5})
    assert site.await_posted("/out", 2) == [{"a": 1, "b": 2}, {"a": 4}]
    wait_until(lambda: f'result of {id}: [{{\\"a\\":4}}]' in site.logs(stream), lambda: site.logs(stream))

    # It takes none of the pool's one slot, and only its definitions control it.
    assert "follows their definitions" in refusal("kill", f"stream-{stream}")
    assert "0 of 1 slot in use" in cli("list").stdout


@pytest.mark.soak
def test_a_topology_runs_in_the_one_slot_beside_a_stream(site, tmp_path):
    site.rule(f"SELECT * FROM {site.stream()}", *LOG)
    source = """
        from spouts import IterableSpout
        from topology import TopologyBuilder
        job = TopologyBuilder("beside")
        job.set_spout("numbers", IterableSpout([[1]], outputs=["n"]))
    """
    cli("submit", write_project(tmp_path, source), "--wait")
    site.ok("POST", "/api/topologies/beside/kill")


def test_passwords_show_nowhere_and_survive_a_round_trip(site):
    password, other = 'p@ss/w"rd&1', "url-password"
    with Mosquitto(passwords={"etl": password}) as broker:
        login = {"server": f"tcp://127.0.0.1:{broker.port}", "username": "etl", "password": password}
        stream = site.stream(EXTRA=json.dumps(login | {"password": "wr0ng-password"}))
        actions = [
            {"mqtt": login | {"topic": "out"}},
            {"sql": {"url": f"postgres://etl:{other}@127.0.0.1:{free_port()}/db", "table": "t"}},
            site.rest("/out", headers={"Authorization": "Bearer header-password"}),
        ]
        id = site.rule(f"SELECT * FROM {stream}", *actions)
        failed = site.await_status(id, lambda it: it["status"] == "stopped by error")
        assert "password" in failed["message"]
        shown = [json.dumps(failed), site.ok("GET", f"/streams/{stream}").text]
        site.ok("PUT", "/metadata/sources/mqtt/confKeys/Plant", login)
        sql = f'CREATE STREAM {stream} () WITH (DATASOURCE="in", CONF_KEY="plant")'
        site.ok("PUT", f"/streams/{stream}", {"sql": sql})
        site.ok("PUT", f"/rules/{id}", rule := site.ok("GET", f"/rules/{id}").json())
        assert "Give the password again" in site.call("POST", "/rules", rule | {"id": "copy"}).text
        with broker.listening("out") as messages:
            broker.publish("in", ['{"n": 1}'])
            assert wait_until(lambda: messages, site.describe)[0].payload == b'[{"n":1}]'
        site.await_posted("/out", 1)
        assert site.web.accepted[0].headers["authorization"] == "Bearer header-password"
        status = site.await_status(id, lambda it: "sql_1 waits" in it["message"])
        shown += [json.dumps([rule, status]), site.describe(), site.logs(stream)]
        site.clear()
    assert [it for it in ("p@ss", "p%40ss", "-password") if it in "".join(shown)] == []
