"""URIs, TLS, and what is refused."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pika
import pytest

from bolts import AmqpPublish
from spouts import AmqpSpout
from tests.support.jobs import await_count, calling, chain
from tests.support.rabbitmq import PASSWORD, new_name
from tests.support.waiting import wait_until
from topology import GraphError, TopologyFailed
from topology.connect.amqp.broker import Broker

URI = "amqp://etl:hunter2@127.0.0.1"


@pytest.fixture
def stop_of(cluster):
    def run(*arguments, **options):
        with pytest.raises(TopologyFailed) as stop:
            cluster.run(chain(AmqpSpout(*arguments, **options), calling(print)), timeout=30)
        assert type(stop.value.__cause__).__name__ == "BadSetting" and PASSWORD not in str(stop.value)
        return str(stop.value)

    return run


@pytest.mark.parametrize("form", ["tls", "references", "one reference"])
def test_it_connects_by(rabbit, queue, cluster, monkeypatch, form):
    settings = {"SECRET": PASSWORD, "PORT": str(rabbit.port), "URI": rabbit.url(), "QUEUE": queue}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    uris = {"tls": rabbit.tls_url(), "references": "amqp://etl:${SECRET}@127.0.0.1:${PORT}/%2F"}
    seen = []
    rabbit.publish(queue, [b"x"])
    cluster.submit(chain(AmqpSpout(uris.get(form, "${URI}"), "${QUEUE}"), calling(seen.append)))
    await_count(seen, 1)


@pytest.mark.parametrize("folder", ["~/", ""])
def test_certificates_are_found_at_home_and_where_the_job_was_launched(rabbit, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(rabbit.home))
    context = SimpleNamespace(topology="t", component="c", task_index=0, launch_directory=Path(rabbit.home))
    broker = Broker("AmqpSpout", rabbit.tls_url().replace(f"{rabbit.home}/", folder))
    with closing(broker.connect(context)) as link:
        assert link.channel.is_open


def test_refusals_stop_the_job(rabbit, queue, stop_of):
    rabbit.publish(queue, [b"x"])
    assert "Login was refused" in stop_of(rabbit.url(password="mistyped"), queue)
    assert "vhost absent not found" in stop_of(rabbit.url() + "/absent", queue)
    assert "refused for user 'stranger'" in stop_of(rabbit.url("stranger"), queue)
    assert "refused for user 'reader'" in stop_of(rabbit.url("reader"), new_name())
    assert "not a headers exchange" in stop_of(rabbit.url(), queue, exchange="amq.topic", headers={"a": 1})
    assert "does not fit" in stop_of(rabbit.url(), queue, exchange="amq.topic", routing_keys="k" * 256)
    assert len(rabbit.take_all(queue)) == 1


@pytest.mark.parametrize("name", ["", "orders\r"])
def test_a_queue_name_that_the_broker_would_change_stops_the_job(rabbit, stop_of, monkeypatch, name):
    monkeypatch.setenv("QUEUE", name)
    assert f"this one is {name!r}" in stop_of(rabbit.url(), "${QUEUE}")


def test_a_port_of_another_protocol_is_named_as_such(rabbit, cluster):
    job = cluster.submit(chain(AmqpSpout(rabbit.url(port=rabbit.tls_port), "q"), calling(print)))
    wait_until(lambda: "expects TLS (amqps://)" in str(job.status().problems))


def test_a_message_too_large_for_a_field_stops_the_job_and_stays(rabbit, queue, stop_of, monkeypatch):
    rabbit.publish(queue, [bytes(1001)])
    with monkeypatch.context() as patch:
        patch.setattr(pika.ConnectionParameters, "DEFAULT_MAX_INBOUND_MESSAGE_BODY_SIZE", 1000)
        assert "stays queued" in stop_of(rabbit.url(), queue)
    assert wait_until(lambda: len(rabbit.take_all(queue))) == 1


def test_certificates_are_checked(rabbit, queue, stop_of):
    uri = rabbit.tls_url()
    assert "CERTIFICATE_VERIFY_FAILED" in stop_of(uri.partition("?")[0], queue)
    assert "mismatch" in stop_of(uri + "&server_name_indication=another.test", queue)
    assert "cannot load" in stop_of(uri + ".absent", queue)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: AmqpSpout("127.0.0.1:5672", "q"), "is like amqp://"),
        (lambda: AmqpSpout("mqtt://127.0.0.1", "q"), "is like amqp://"),
        (lambda: AmqpSpout("q", URI), "is like amqp://"),
        (lambda: AmqpSpout(URI + "?heartbeet=5", "q"), "Did you mean 'heartbeat'"),
        (lambda: AmqpSpout(URI + "?cacertfile=ca.pem", "q"), "Write amqps://"),
        (lambda: AmqpSpout(URI, ""), "queue must be a name"),
        (lambda: AmqpSpout(URI, "q", prefetch=0), "1 or more"),
        (lambda: AmqpSpout(URI, "q", prefetch=100_000), "at most 65535"),
        (lambda: AmqpSpout(URI, "q", routing_keys="a"), "need an exchange="),
        (lambda: AmqpSpout(URI, "q", exchange="e"), "needs routing_keys="),
        (lambda: AmqpSpout(URI, "q", exchange="e", routing_keys=[]), "routing_keys is like"),
        (lambda: AmqpSpout(URI, "q", exchange="e", exchange_type="header"), "Did you mean 'headers'"),
        (lambda: AmqpSpout(URI, "q", exchange="e", exchange_type="fanout", routing_keys="a"), "ignores"),
        (lambda: AmqpSpout(URI, "q", exchange="e", headers={"x-match": "some"}), '"all" or "any"'),
        (lambda: AmqpPublish(URI), "either queue="),
        (lambda: AmqpPublish(URI, "q", exchange="e"), "either queue="),
        (lambda: AmqpPublish(URI, "q.{id}"), "use routing_key="),
    ],
)
def test_wrong_arguments_are_refused_at_once(make, message):
    with pytest.raises(GraphError, match=message) as refusal:
        make()
    assert "hunter2" not in str(refusal.value)


def test_a_graph_is_built_without_the_driver():
    code = f"import sys, bolts, spouts; spouts.AmqpSpout({URI!r}, 'q'); bolts.AmqpPublish({URI!r}, 'q')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'pika' not in sys.modules"], check=True)
