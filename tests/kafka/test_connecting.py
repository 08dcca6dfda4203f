"""Arguments, client settings, logins, and brokers that cannot be reached."""

import logging
import re

import pytest
import trustme
from confluent_kafka import Consumer, Producer

from spouts.kafka import KafkaSpout
from tests.support.kafka import PASSWORD, USER
from tests.support.kafka_task import SavedPositions
from tests.support.waiting import free_port, wait_until
from topology import BadSetting, GraphError, Guarantee, Unavailable
from topology.api.secrets import redact


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"servers": ""}, "host:port"),
        ({"servers": ("127.0.0.1", 9092)}, "host:port"),
        ({"topic": "sensors.*"}, "re.compile"),
        ({"topic": "a,b"}, "a list of names"),
        ({"topic": []}, "does not name a topic"),
        ({"topic": b"sensors"}, "does not name a topic"),
        ({"group": ""}, "group must be a name"),
        ({"first_offset": "earliest"}, "Did you mean 'FirstOffset.EARLIEST'?"),
        ({"commit_seconds": 0}, "above 0"),
        ({"tombstones": "skip"}, "True or False"),
        ({"settings": "client.id=x"}, "must be a dict"),
        ({"settings": {"enable.auto.commit": True}}, "when it is finished"),
        ({"settings": {"enable.auto.offset.store": True}}, "when it is finished"),
        ({"settings": {"topic.auto.offset.reset": "latest"}}, "first_offset="),
        ({"settings": {"group.id": "g"}}, "group="),
        ({"settings": {"bootstrap.servers": "127.0.0.1:9092"}}, "first argument"),
    ],
)
def test_a_wrong_argument_is_refused_with_advice(arguments, advice):
    with pytest.raises(GraphError, match=re.escape(advice)):
        KafkaSpout(**{"servers": "127.0.0.1:9092", "topic": "sensors", **arguments})


def test_a_setting_that_the_client_does_not_know_is_named(spout, start):
    with pytest.raises(BadSetting, match=r"sesion\.timeout\.ms"):
        start(spout(settings={"sesion.timeout.ms": 6000}))


def test_consumer_settings_are_taken_without_complaint(kafka, topic, spout, start, caplog):
    kafka.produce(topic, [b"x"])
    assert start(spout(settings={"session.timeout.ms": 6000})).read(1) == [0]
    assert "CONFWARN" not in caplog.text


def test_the_clients_log_goes_to_the_tasks(spout, start, caplog, capfd):
    caplog.set_level(logging.DEBUG, "job.source")
    task = start(spout(settings={"debug": "fetch"}))
    task.run_until(lambda: "FETCH" in caplog.text)
    assert "FETCH" not in capfd.readouterr().err


@pytest.fixture
def secure_spout(kafka, topic, group, monkeypatch):
    monkeypatch.setenv("SERVERS", kafka.secure_servers)
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    login = {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": kafka.ca_file,
        "sasl.mechanism": "PLAIN",
        "sasl.username": USER,
        "sasl.password": "${KAFKA_PASSWORD}",
    }
    return lambda changes: KafkaSpout("${SERVERS}", topic, group, settings={**login, **changes})


def test_it_logs_in_over_tls_with_a_password_from_the_environment(kafka, topic, secure_spout, start, commits):
    kafka.produce(topic, [b"x"])
    task = start(secure_spout({}))
    task.ack(*task.read(1))
    commits(task, 1)
    assert redact(f"{USER} {PASSWORD}") == f"{USER} ***"


def test_a_refused_password_is_a_bad_setting_and_is_not_shown(secure_spout, start, caplog):
    with pytest.raises(BadSetting, match="Invalid username or password") as refusal:
        start(secure_spout({"sasl.password": "not-the-password"}))
    assert "not-the-password" not in f"{refusal.value} {caplog.text}"


def test_a_certificate_from_an_unknown_authority_is_a_bad_setting(secure_spout, start, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    with pytest.raises(BadSetting, match="certificate verify failed"):
        start(secure_spout({"ssl.ca.location": str(tmp_path / "other.pem")}))


def test_an_unset_variable_is_named(secure_spout, start, monkeypatch):
    monkeypatch.delenv("KAFKA_PASSWORD")
    with pytest.raises(BadSetting, match="KAFKA_PASSWORD is not set"):
        start(secure_spout({}))


def test_a_wrong_port_is_an_outage_that_names_it(cannot_open):
    servers = f"127.0.0.1:{free_port()}"
    cannot_open(KafkaSpout(servers, "sensors"), f"Kafka at {servers} does not answer.*Connection refused")


def test_plain_text_to_a_tls_port_points_at_the_protocol(kafka, cannot_open):
    cannot_open(KafkaSpout(kafka.secure_servers, "sensors"), r"security\.protocol")


def test_a_group_with_subscribers_is_left_alone_and_named(kafka, topic, group, spout, start):
    kafka.produce(topic, [b"x"])
    with Consumer(kafka.client_settings({"group.id": group, "enable.auto.commit": False})) as member:
        member.subscribe([topic])
        wait_until(lambda: member.poll(0) or member.assignment(), "the member to join")
        member_id = member.memberid()
        task = start(spout(), guarantee=Guarantee.AT_MOST_ONCE)
        with pytest.raises(Unavailable, match="other consumers are subscribed"):
            task.ack(*task.read(1))
        assert (member.memberid(), len(member.assignment())) == (member_id, 1)


def test_it_works_on_the_broker_embedded_in_librdkafka(start):
    producer = Producer({"test.mock.num.brokers": 1, "enable.metrics.push": False, "log_level": 3})
    (broker,) = producer.list_topics(timeout=30).brokers.values()
    spout = KafkaSpout(f"{broker.host}:{broker.port}", "sensors", "ours")
    task = start(spout, guarantee=Guarantee.AT_MOST_ONCE)
    for n in range(8):
        producer.produce("sensors", b"%d" % n, partition=n % 4)
    producer.flush(30)
    task.read(8)
    task.ack(0)
    assert sorted(task.values) == [b"%d" % n for n in range(8)]
    resumed = start(spout, SavedPositions())
    assert resumed.read(4) == [1] * 4
    task.spout.close()
    resumed.spout.close()
