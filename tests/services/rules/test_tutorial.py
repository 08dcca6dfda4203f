"""eKuiper's tutorial with EMQX: a stream, an alert by LAG, and averages by the minute."""

import json
import time
from pathlib import Path

import pytest

from tests.support.pool import cli
from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parents[3] / "examples"
READINGS = [json.loads(line) for line in (EXAMPLES / "rules_samples.jsonl").read_text().splitlines()]

STREAM = r"""{"sql": "CREATE STREAM demoMqttStream (temperature FLOAT, humidity FLOAT) WITH (TYPE=\"mqtt\",
DATASOURCE=\"demo/sensor\", FORMAT=\"json\", SHARED=\"true\")"}"""
RULE_1 = """{"id": "rule1", "sql": "SELECT temperature, humidity FROM demoMqttStream
    WHERE temperature - LAG(temperature) > 0.5 OR humidity - LAG(humidity) > 1",
  "actions": [{"rest": {"url": "%s/alerts", "method": "post", "sendSingle": true}}]}"""
RULE_2 = """{"id": "rule2", "sql": "SELECT trunc(avg(temperature), 2) as avg_temperature,
    trunc(avg(humidity), 2) as avg_humidity, window_end() as ts
    FROM demoMqttStream GROUP BY TumblingWindow(%s)",
  "actions": [{"mqtt": {"server": "%s", "topic": "result/aggregation", "sendSingle": true}}]}"""


def post_the_tutorial(site, window):
    requests = [
        ("/streams", STREAM),
        ("/rules", RULE_1 % site.web.url),
        ("/rules", RULE_2 % (window, site.server)),
    ]
    answers = [site.call("POST", *request) for request in requests]
    assert [(it.status_code, it.text) for it in answers] == [
        (201, "Stream demoMqttStream is created."),
        (201, "Rule rule1 was created successfully."),
        (201, "Rule rule2 was created successfully."),
    ]


def averages_in(messages):
    return [row for row in (json.loads(it.payload) for it in messages) if "avg_humidity" in row]


def assert_alerts(site):
    site.await_posted("/alerts", 2)
    assert [request.body for request in site.web.accepted] == [
        b'{"temperature":26.1,"humidity":62}',
        b'{"temperature":26.5,"humidity":62.3}',
    ]


def assert_averages(averages, width):
    assert [(it["avg_temperature"], it["avg_humidity"]) for it in averages] == [(25.8, 61.25), (26.2, 62.2)]
    assert [it["ts"] % width for it in averages] == [0, 0]
    assert abs(averages[1]["ts"] - time.time() * 1000) < 600_000


def test_the_tutorial_with_a_short_window(site):
    post_the_tutorial(site, "ss, 1")
    with site.broker.listening("result/aggregation") as messages:
        for count, pair in enumerate([READINGS[:2], READINGS[2:]], 1):
            site.send("demo/sensor", pair)  # As one array, so that no window can end between the two.
            wait_until(lambda count=count: len(averages_in(messages)) == count, site.describe)
    assert_alerts(site)
    assert_averages(averages_in(messages), 1000)


@pytest.mark.soak
def test_the_tutorial_as_it_is_written(site):
    post_the_tutorial(site, "mi, 1")
    first = (time.time() + 50) // 60 * 60 + 15
    with site.broker.listening("result/aggregation") as messages:
        for at, reading in enumerate(READINGS):
            wait_until(lambda at=at: time.time() >= first + 30 * at, patience=90)
            site.send("demo/sensor", reading)
        wait_until(lambda: len(averages_in(messages)) == 2, site.describe)
    assert_alerts(site)
    assert_averages(averages := averages_in(messages), 60_000)
    assert averages[1]["ts"] - averages[0]["ts"] == 60_000


def test_applying_the_example_again_keeps_its_state(site):
    for readings in (READINGS[:1], READINGS[1:]):
        assert cli("rules", "apply", EXAMPLES / "rules.json").stdout == "Applied 1 stream and 2 rules.\n"
        site.send("demo/sensor", *readings)
        site.await_status("rule1", lambda it: it["op_2_project_0_records_in_total"])
    assert_alerts(site)
    assert cli("rules", "list").stdout == "rule1: running\nrule2: running\n"
