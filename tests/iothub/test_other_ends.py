"""The table service with sources and targets other than the hub and Cassandra."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.iothub.service import Service
from tests.support.mosquitto import mosquitto  # noqa: F401
from tests.support.rabbitmq import new_name, rabbit  # noqa: F401
from tests.support.vertica import VerticaStandIn

TABLES = """
tables = [{
  keyspace = home, table = readings, contentType = json
  columns = [
    { name = n,     source = Content, sourcePath = n, type = int, key = Partition }
    { name = value, source = Content, sourcePath = at.value, type = double }
  ]
}]
"""
PAYLOADS = [json.dumps({"n": n, "at": {"value": n / 2}}).encode() for n in range(20)] + [b"not JSON"]


def from_mqtt(request):
    broker = request.getfixturevalue("mosquitto")
    return f"mqtt {{ url = {broker.url()}, topic = home/# }}", lambda: broker.publish("home/a", PAYLOADS)


def from_kafka(request):
    kafka = request.getfixturevalue("kafka")
    topic = kafka.create_topic()
    return f'kafka {{ servers = "{kafka.servers}", topic = "{topic}" }}', lambda: kafka.produce(
        topic, PAYLOADS
    )


def from_amqp(request):
    broker, queue = request.getfixturevalue("rabbit"), new_name()
    return f'amqp {{ url = "{broker.url()}", queue = "{queue}" }}', lambda: broker.publish(queue, PAYLOADS)


@pytest.mark.parametrize(
    "source", [from_mqtt, *(pytest.param(it, marks=pytest.mark.soak) for it in (from_kafka, from_amqp))]
)
def test_a_broker_fills_the_vertica_stand_in(source, request, tmp_path, topology_home):
    block, publish = source(request)
    file = tmp_path / "site.conf"
    with VerticaStandIn() as vertica, Service(topology_home, file) as service:
        file.write_text(f'{block}\ndatabase.url = "{vertica.url}"\n{TABLES}')
        service.start()
        service.await_health(state="streaming", healthy=True)
        publish()
        service.pool.await_status(
            "tables", lambda it: it["components"]["route"]["counters"]["executed"] >= 21
        )
        service.stop()  # This closes the batch, which for Vertica would stay open for 10 s.
        assert sorted(vertica.rows("home.readings")) == [(n, n / 2) for n in range(20)]


@pytest.mark.soak
def test_a_reset_reads_a_kafka_topic_again(request, tmp_path, topology_home):
    block, publish = from_kafka(request)
    publish()
    file = tmp_path / "site.conf"
    with Service(topology_home, file) as service:
        for target, options in ((tmp_path / "first.db", []), (tmp_path / "second.db", ["--reset"])):
            file.write_text(f'{block}\ndatabase.url = "sqlite:///{target}"\n{TABLES}')
            service.start(*options)
            service.await_health(state="streaming", messagesFinished=len(PAYLOADS))
            service.stop()
            with closing(sqlite3.connect(target)) as database:
                assert database.execute('SELECT COUNT(*) FROM "home.readings"').fetchone() == (20,)
