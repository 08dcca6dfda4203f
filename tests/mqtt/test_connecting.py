"""Transports, passwords and wrong settings."""

import json
import subprocess
import sys
import threading
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
import trustme

from bolts import MqttPublish
from local_cluster import LocalCluster
from spouts import MqttSpout
from tests.mqtt.reading import numbered, reader
from tests.sinks.contract import rows, store
from tests.spouts.contract import reading
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import free_port, wait_until
from topology import GraphError, TopologyFailed

PASSWORD = "p@ss/w?rd&100%"


def refusal(spout):
    with pytest.raises(TopologyFailed) as stop:
        LocalCluster().run(reading(spout, bool), timeout=30)
    return str(stop.value)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker's URLs, by kind."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name, holder in [("server", "127.0.0.1"), ("client", "client.example")]:
        authority.issue_cert(holder).private_key_and_cert_chain_pem.write_to_path(folder / f"{name}.pem")
    tls = [f"cafile {folder}/ca.pem", f"certfile {folder}/server.pem", f"keyfile {folder}/server.pem"]
    websockets, trust = ["protocol websockets", "socket_domain ipv4"], f"&cafile={folder}/ca.pem"
    kinds = {
        "tls": ("mqtts", tls, trust),
        "mutual": ("mqtts", [*tls, "require_certificate true"], f"{trust}&certfile={folder}/client.pem"),
        "ws": ("ws", websockets, ""),
        "wss": ("wss", websockets + tls, trust),
    }
    lines, urls = [], {}
    for kind, (scheme, settings, options) in kinds.items():
        lines += [f"listener {(port := free_port())} 127.0.0.1", *settings]
        urls[kind] = f"{scheme}://etl:${{PASSWORD}}@127.0.0.1:{port}?version=${{VERSION}}{options}"
    with Mosquitto(*lines, passwords={"etl": PASSWORD}):
        yield urls


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    monkeypatch.setenv("VERSION", "5")


@pytest.mark.parametrize("kind", ["tls", "mutual", "ws", "wss"])
def test_each_transport_carries_messages_both_ways(secure, kind, version, monkeypatch):
    monkeypatch.setenv("VERSION", version)
    url, topic = secure[kind], f"{kind}/{version}"
    given = [*rows(0, 100), (100, "x" * 9000)]
    with reader(MqttSpout(url, topic)) as job:
        store(MqttPublish(url, topic, payload="text"), given)
        sent = [text.encode() for _, text in given]
        assert job.await_values(sent) == sent


def test_a_refused_password_stops_the_job_and_is_not_shown(secure, version, monkeypatch):
    monkeypatch.setenv("VERSION", version)
    monkeypatch.setenv("PASSWORD", "not-the-password")
    message = refusal(MqttSpout(secure["tls"], "a"))
    assert "Check the user and the password" in message and "not-the-password" not in message


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda url: url.partition("&cafile")[0], "certificate verify failed"),
        (lambda url: url.replace("127.0.0.1", "localhost"), "certificate verify failed"),
        (lambda url: url + ".missing", "ca.pem.missing"),
    ],
)
def test_a_broker_that_cannot_be_trusted_stops_the_job(secure, edit, expected):
    assert expected in refusal(MqttSpout(edit(secure["tls"]), "a"))


def test_a_refused_subscription_stops_the_job(version, tmp_path):
    plugin = next(Path("/usr/lib").glob("**/mosquitto_dynamic_security.so"))
    (rules := tmp_path / "rules.json").write_text(json.dumps({"defaultACLAccess": {"subscribe": False}}))
    with Mosquitto(f"plugin {plugin}", f"plugin_opt_config_file {rules}") as broker:
        assert "refused the subscription to 'a/#'" in refusal(MqttSpout(broker.url(version), "a/#"))


def test_a_broker_without_qos_1_stops_the_job():
    with Mosquitto("max_qos 0") as broker:
        assert "only QoS 0" in refusal(MqttSpout(broker.url(), "a"))


def test_a_broker_that_refuses_the_version_stops_the_job(version):
    class StandIn(BaseRequestHandler):
        """Mosquitto takes every version."""

        def handle(self):
            while self.request.recv(1024):
                self.request.sendall(b"\x20\x02\x00\x01")

    with ThreadingTCPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            url = f"mqtt://127.0.0.1:{server.server_address[1]}?version={version}"
            assert "Try the other version" in refusal(MqttSpout(url, "a"))
        finally:
            server.shutdown()


def test_a_broker_that_is_down_at_the_start_is_waited_for(mosquitto):
    seen = []
    with LocalCluster() as cluster:
        with mosquitto.stopped():
            job = cluster.submit(reading(MqttSpout(mosquitto.url(), "a"), lambda it: seen.append(it.value)))
            wait_until(lambda: "cannot be reached" in str(job.status().problems), "the outage")
        mosquitto.publish("a", numbered(0, 1), retain=True)
        assert wait_until(lambda: seen) == [b"0"]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: MqttSpout("host:1883", "a"), "URL first"),
        (lambda: MqttSpout("mqqt://host", "a"), "Did you mean 'mqtt'"),
        (lambda: MqttSpout("mqtt://host/a", "a"), "topic as the next argument"),
        (lambda: MqttSpout("mqtt://host?version=4", "a"), "5 or 3.1.1"),
        (lambda: MqttSpout("mqtt://host?keepalive=0", "a"), "keepalive"),
        (lambda: MqttSpout("mqtt://host?cafile=ca.pem", "a"), "no TLS"),
        (lambda: MqttSpout("mqtt://host", "a/#/b"), "whole level"),
        (lambda: MqttSpout("mqtt://host", "a+"), "whole level"),
        (lambda: MqttSpout("mqtt://host", ""), "empty"),
        (lambda: MqttSpout("mqtt://host", []), "a filter is like"),
        (lambda: MqttSpout("mqtt://host", "$share/a"), "a shared one"),
        (lambda: MqttSpout("mqtt://host", {"lamps": "a"}), "streams="),
        (lambda: MqttSpout("mqtt://host", "a/#", streams={"a/b": "lamps"}), "looks like a filter"),
        (lambda: MqttSpout("mqtt://host", "Home/#", streams={"lamps": "home/+/lamp"}), "case-sensitive"),
        (lambda: MqttSpout("mqtt://host", "a", journal_bytes=0), "journal_bytes"),
        (lambda: MqttPublish("mqtt://host", "a/#"), "wildcard"),
        (lambda: MqttPublish("mqtt://host", "a", retain="yes"), "True or False"),
    ],
)
def test_wrong_arguments_are_refused_at_once(make, expected):
    with pytest.raises(GraphError, match=expected):
        make()


def test_a_graph_can_be_built_without_the_driver():
    code = (
        "import sys; from spouts import MqttSpout; from bolts import MqttPublish\n"
        "MqttSpout('mqtt://host', 'a'), MqttPublish('mqtt://host', 'a'); sys.exit('paho' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
