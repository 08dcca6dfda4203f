"""Kafka, RabbitMQ and databases as sources and actions. Vertica is the stand-in."""

import json

import pytest

from tests.sinks.databases import PostgresSchema, SqliteFile, VerticaSchema
from tests.support.vertica import VerticaStandIn
from tests.support.waiting import wait_until


def test_kafka_to_kafka_resumes_after_a_stop(site, kafka):
    source, target = kafka.create_topic(), kafka.create_topic()
    kafka.produce(source, [b'{"n": 0, "dev": "from before the rule"}'])
    stream = site.stream(TYPE="kafka", DATASOURCE=source, EXTRA=json.dumps({"brokers": kafka.servers}))
    action = {"kafka": {"brokers": kafka.servers, "topic": target, "key": "{{.dev}}", "sendSingle": True}}
    id = site.rule(f"SELECT n, dev, meta(offset) AS at FROM {stream}", action)
    site.await_status(id, lambda it: it["status"] == "running")
    kafka.produce(source, [b'{"n": 1, "dev": "a"}'])
    site.await_status(id, lambda it: it["sink_kafka_0_0_records_out_total"] == 1)
    site.ok("POST", f"/rules/{id}/stop")
    kafka.produce(source, [b'{"n": 2, "dev": "b"}'])
    site.ok("POST", f"/rules/{id}/start")
    site.await_status(id, lambda it: it["sink_kafka_0_0_records_out_total"] == 2)
    assert [(it.key(), json.loads(it.value())) for it in kafka.records(target)] == [
        (b"a", {"n": 1, "dev": "a", "at": 1}),
        (b"b", {"n": 2, "dev": "b", "at": 2}),
    ]


@pytest.mark.soak
def test_rabbitmq_to_the_web(site, rabbit):
    queue = rabbit.create_queue()
    rabbit.publish(queue, ['{"n": 1}', '{"n": 2}'])
    stream = site.stream(TYPE="amqp", DATASOURCE=queue, EXTRA=json.dumps({"server": rabbit.url()}))
    site.rule(f"SELECT n FROM {stream}", site.rest("/all"))
    assert site.await_posted("/all", 2) == [{"n": 1}, {"n": 2}]
    rabbit.await_empty(queue)


def test_to_three_databases(site, postgres, tmp_path):
    stream, text = site.stream(), "it's'); DROP TABLE t; --"
    with (
        VerticaStandIn() as stand_in,
        VerticaSchema(stand_in.url) as vertica,
        PostgresSchema(postgres) as schema,
    ):
        databases = [schema, vertica, SqliteFile(tmp_path / "rules.db")]
        actions = [
            {
                "sql": {
                    "url": it.url,
                    "table": it.create("n INTEGER, note VARCHAR(80)"),
                    "fields": ["n", "note"],
                }
            }
            for it in databases
        ]
        id = site.rule(f"SELECT * FROM {stream}", *actions)
        site.send(stream, {"n": 1, "note": text}, {"n": "two"}, {"n": 3, "more": 0})
        site.await_status(
            id, lambda it: all(it[f"sink_sql_{at}_0_records_out_total"] == 2 for at in range(3))
        )
        for database in databases:
            assert sorted(map(tuple, database.rows())) == [(1, text), (3, None)]
        wait_until(lambda: len(site.letters(stream)) == 3)
        assert [it["values"]["rows"] for it in site.letters(stream)] == [[{"n": "two"}]] * 3
        site.clear()


@pytest.mark.soak
def test_a_topic_loses_nothing_to_the_stop_of_its_only_rule(site, kafka):
    topic, count = kafka.create_topic(), 20_000
    kafka.produce(topic, [b'{"n": %d}' % n for n in range(count)])
    extra = json.dumps({"brokers": kafka.servers, "offsetReset": "earliest"})
    stream = site.stream(TYPE="kafka", DATASOURCE=topic, EXTRA=extra)
    action = site.rest("/all", sendSingle=False, lingerInterval=20)
    id = site.rule(f"SELECT n, lag(n) AS before FROM {stream}", action)
    wait_until(lambda: site.web.accepted, site.describe)
    for verb in ("stop", "start") * 2:
        site.ok("POST", f"/rules/{id}/{verb}")
    kafka.produce(topic, [b'{"n": %d}' % count])
    wait_until(lambda: site.web.accepted[-1].records[-1]["n"] == count, site.describe)
    assert [it["n"] for it in site.posted("/all")] == list(range(count + 1))
