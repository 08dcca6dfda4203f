"""A beginner's mistake gets a message with its remedy."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from logging import getLogger

import psycopg
import pytest

from bolts import AmqpPublish, KafkaPublish, MqttPublish, ParseJson
from local_cluster import LocalCluster
from spouts import IterableSpout, KafkaSpout
from tests.support.jobs import chain
from tests.support.waiting import free_port, wait_until
from topology import BadSetting, Bolt, GraphError, Spout, TopologyBuilder, Unavailable
from topology.connect.postgres import driver_options, one_line
from topology.connect.settings import expand
from topology.connect.sql.postgres.session import Session as PostgresSession
from topology.connect.sql.vertica import options as vertica_options
from topology.connect.sql.vertica.session import Session as VerticaSession
from topology.connect.url import split_url
from topology.runtime import threads
from topology.testing import run_bolt


class Sink(Bolt):
    def execute(self, tup):
        pass


def test_a_spout_that_blocks_is_told_where_and_what_to_do(monkeypatch, caplog):
    monkeypatch.setattr(threads, "STUCK_SECONDS", 0.1)
    release = threading.Event()

    class Blocking(Spout):
        outputs = ["n"]

        def next_tuple(self):
            release.wait()

    builder = TopologyBuilder("job")
    builder.set_spout("source", Blocking())
    with LocalCluster() as cluster:
        cluster.submit(builder.create_topology())
        try:
            wait_until(lambda: "next_tuple has not returned" in caplog.text)
        finally:
            release.set()
    assert f"at {__file__}:" in caplog.text
    assert "emit what is ready, or nothing, and return" in caplog.text


def test_forgotten_outputs():
    class Source(Spout):
        outputs = ["n"]

        def next_tuple(self):
            pass

    builder = TopologyBuilder("job")
    builder.set_spout("source", Source())
    builder.set_bolt("first", Sink()).shuffle_grouping("source")
    with pytest.raises(GraphError, match="List its fields in its class"):
        builder.set_bolt("second", Sink()).shuffle_grouping("first")
        builder.create_topology()


@pytest.mark.parametrize(
    ("hook", "method", "remedy"),
    [
        (
            "initialize",
            lambda self, conf, context: None,
            r"never be called. Write def prepare\(self, context\)",
        ),
        ("prepare", lambda self, conf, context: None, r"one argument. Write def prepare\(self, context\)"),
        ("process_tick", lambda self, tup: None, "as in tick_seconds = 1"),
        ("tick", lambda self: None, "as in tick_seconds = 1"),
    ],
)
def test_a_hook_that_could_not_be_called_is_refused(hook, method, remedy):
    with pytest.raises(GraphError, match=remedy):
        TopologyBuilder("job").set_bolt("ported", type("Ported", (Sink,), {hook: method})())


def test_a_misspelt_field_is_shown_beside_the_messages_keys():
    (letter,) = run_bolt(ParseJson({"euro": float}), [{"value": b'{"id": 1, "euros": 2}'}]).dead_letters
    assert letter.reason == "the field 'euro' is missing. The message has ['id', 'euros']."


def test_a_url_for_kafka():
    KafkaSpout("PLAINTEXT://127.0.0.1:9092", "sensors")
    with pytest.raises(GraphError, match="leave out 'kafka://'"):
        KafkaSpout("kafka://127.0.0.1:9092", "sensors")


@pytest.mark.parametrize(
    "sink_at",
    [
        lambda at: MqttPublish(f"mqtt://{at}", "alerts"),
        lambda at: AmqpPublish(f"amqp://{at}", queue="alerts"),
    ],
    ids=["mqtt", "amqp"],
)
def test_a_wrong_port_for_a_broker(sink_at):
    builder = TopologyBuilder("job")
    builder.set_spout("source", IterableSpout([1]))
    builder.set_bolt("sink", sink_at(f"127.0.0.1:{free_port()}")).shuffle_grouping("source")
    with LocalCluster() as cluster:
        job = cluster.submit(builder.create_topology())
        wait_until(lambda: "Check the host and port" in str(job.status().problems), job.status)


@pytest.mark.parametrize(
    "parts_at",
    [lambda at: [KafkaSpout(at, "sensors")], lambda at: [IterableSpout([b"1"]), KafkaPublish(at, "alerts")]],
    ids=["spout", "sink"],
)
def test_a_wrong_port_for_kafka_is_said_in_our_words_only(parts_at, caplog):
    with LocalCluster() as cluster:
        job = cluster.submit(chain(*parts_at(f"127.0.0.1:{free_port()}")))
        wait_until(lambda: "Check the host and port" in str(job.status().problems), job.status)
        job.kill(wait=0)
    assert "FAIL [" not in caplog.text


def test_a_variable_that_is_not_set_says_where_a_pool_reads_it():
    with pytest.raises(BadSetting, match="where `topology pool` or `topology worker` starts"):
        expand("${NEVER_SET}")


def connect_to_vertica(port, query=""):
    url = split_url(f"vertica://etl@127.0.0.1:{port}/db{query}")
    return VerticaSession(vertica_options.driver_options(url), getLogger(), earlier=None)


def test_a_wrong_port_for_vertica():
    with pytest.raises(Unavailable, match="Check the host and port"):
        connect_to_vertica(free_port())


def test_a_load_balancer_that_hangs_up_in_mid_answer_is_an_outage():
    def begin_an_answer(listener):
        with listener.accept()[0] as client:
            client.recv(8)
            client.sendall(b"Y\0")

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as server:
        listener.settimeout(60)
        server.submit(begin_an_answer, listener)
        with pytest.raises(Unavailable):
            connect_to_vertica(listener.getsockname()[1], "?connection_load_balance=on")


def test_a_wrong_port_for_postgresql_is_named_by_its_value(monkeypatch):
    monkeypatch.setenv("PORT", port := str(free_port()))
    with pytest.raises(Unavailable, match=rf"PostgreSQL at 127\.0\.0\.1:{port}: .*Is the server running"):
        PostgresSession(split_url("postgresql://etl@127.0.0.1:${PORT}/db"))


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n"])
def test_another_servers_port_for_postgresql(answer):
    def hang_up(listener):
        with listener.accept()[0] as client:
            client.recv(1024)
            client.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as server:
        listener.settimeout(60)
        server.submit(hang_up, listener)
        with pytest.raises(Unavailable, match="Check the host and port") as outage:
            PostgresSession(split_url(f"postgresql://etl@127.0.0.1:{listener.getsockname()[1]}/db"))
    assert "terminated abnormally" not in str(outage.value)


def test_a_refusal_with_and_without_tls_is_said_once():
    refusal = "connection to server failed: FATAL:  password authentication failed\n"
    said = one_line(psycopg.OperationalError(f"connection failed: {refusal}{refusal}"))
    assert said == "connection to server failed: FATAL: password authentication failed"


@pytest.mark.parametrize(
    ("url", "environment", "mode"),
    [
        ("postgresql://db.example/home", {}, "verify-full"),
        ("postgresql://localhost/home", {"PGSSLMODE": "verify-full"}, "verify-full"),
        ("postgresql://db.example/home?sslmode=disable", {"PGSSLMODE": "verify-full"}, "disable"),
        ("postgresql:///home", {"PGHOST": "db.example"}, "verify-full"),
    ],
)
def test_libpqs_environment_is_not_weakened(monkeypatch, url, environment, mode):
    monkeypatch.delenv("PGSSLMODE", raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert driver_options(split_url(url))["sslmode"] == mode
