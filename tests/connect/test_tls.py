"""An authority that was made with OpenSSL's defaults can be trusted."""

import socket
import ssl
import subprocess

import pytest

from bolts.sinks.http import HttpPost
from tests.publish.web_server import WebServer
from tests.sinks.contract import rows, store
from topology.connect.tls import client_tls

NEW_CERTIFICATE = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"


@pytest.fixture
def server(tmp_path):
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=other -keyout other.key -out other.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(f"{NEW_CERTIFICATE} {options}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    server = WebServer()
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with server:
        yield server


def test_by_a_brokers_url(server, tmp_path):
    def shake_hands(authority, name):
        tls = client_tls(tmp_path, authority, None, None)
        with tls.wrap_socket(socket.socket(), server_hostname=name) as connection:
            connection.connect(server.socket.getsockname())

    shake_hands("ca.pem", "127.0.0.1")
    for authority, name in (("other.pem", "127.0.0.1"), ("ca.pem", "elsewhere")):
        with pytest.raises(ssl.SSLCertVerificationError):
            shake_hands(authority, name)


def test_by_http_post(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    store(HttpPost(server.url.replace("http", "https")), rows(0, 1))
    assert server.received() == rows(0, 1)
