import logging
import os
import ssl
from datetime import UTC, datetime, timedelta

import certifi
import pytest
import trustme

from local_cluster import LocalCluster
from spouts import IotHubSpout
from spouts.iothub.connection_string import tidied
from tests.iothub.reading import first_rows, values
from tests.spouts.contract import reading
from tests.support.iothub import StandIn
from topology import GraphError, TopologyFailed

KEY = "c2VjcmV0+2tleQ/key=="
STRING = f"Endpoint=sb://127.0.0.1/;SharedAccessKeyName=service;SharedAccessKey={KEY};EntityPath=hub"


def failure(spout):
    with pytest.raises(TopologyFailed) as raised:
        LocalCluster().run(reading(spout, bool), timeout=60)
    return str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"connection_string": None}, "must be text"),
        ({"connection_string": ""}, "lacks Endpoint, SharedAccessKeyName, SharedAccessKey, EntityPath"),
        ({"connection_string": KEY}, "lacks Endpoint"),
        ({"connection_string": STRING.replace("Endpoint=sb://", "HostName=")}, "the hub's own"),
        ({"connection_string": STRING.removesuffix(";EntityPath=hub")}, "lacks EntityPath"),
        ({"connection_string": f"{STRING};oops"}, "not Name=value"),
        ({"consumer_group": ""}, "must be a name"),
        ({"start": "begining"}, "Did you mean 'beginning'"),
        ({"start": datetime(2024, 1, 1)}, "needs a time zone"),
        ({"start": datetime.now(UTC) + timedelta(days=1)}, "in the future"),
    ],
)
def test_wrong_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(GraphError, match=message) as raised:
        IotHubSpout(**{"connection_string": STRING} | arguments)
    assert KEY.lower().rstrip("=") not in str(raised.value).lower()


@pytest.mark.parametrize(
    "pasted",
    [f"{STRING};", f' "{STRING}"\r\n', STRING.replace(";", "; \n"), STRING.replace("sb://", "")],
)
def test_a_string_as_it_was_pasted_is_the_same_string(pasted):
    assert tidied(pasted) == tidied(STRING)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ("key", "invalid signature. Check the key"),
        ("name", "404.*Check EntityPath"),
        ("group", "ConsumerGroups/other.*could not be found.*consumer group"),
        ("variable", "HUB_KEY is not set"),
    ],
)
def test_a_wrong_setting_stops_the_job_and_shows_no_secret(hub, monkeypatch, caplog, slip, message):
    caplog.set_level(logging.DEBUG)
    key = KEY if slip == "key" else hub.key
    if slip != "variable":
        monkeypatch.setenv("HUB_KEY", key)
    text = hub.connection_string.replace(hub.key, "${HUB_KEY}")
    text = text.replace("telemetry", "other") if slip == "name" else text
    spout = IotHubSpout(text, consumer_group="other" if slip == "group" else "$Default")
    with pytest.raises(TopologyFailed, match=message) as raised:
        LocalCluster().run(reading(spout, bool), timeout=60)
    assert key not in str(raised.value) + caplog.text


def test_the_graph_holds_no_key():
    assert KEY not in repr(reading(IotHubSpout(STRING), bool).describe())


def test_it_speaks_tls_and_checks_the_certificate(tmp_path, monkeypatch):
    # With TLS the client takes no other port, so each process has an address of its own on loopback.
    host = f"127.{100 + (os.getpid() >> 16)}.{os.getpid() >> 8 & 255}.{os.getpid() & 255}"
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(tls)
    with StandIn(1, (host, 5671), tls) as hub:
        hub.send(b"secure")
        monkeypatch.setenv("HUB", hub.connection_string)
        assert "CERTIFICATE_VERIFY_FAILED" in failure(IotHubSpout("${HUB}"))
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setattr(certifi, "where", lambda: str(tmp_path / "ca.pem"))
        assert values(first_rows(IotHubSpout("${HUB}"), 1)) == [b"secure"]
