import base64
import logging
import os
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from itertools import pairwise
from types import SimpleNamespace

import pytest
import trustme

from bolts.sinks.http import DOUBT_SECONDS, HttpPost
from bolts.sinks.http_client import Poster
from spouts import IterableSpout
from tests.publish.web_server import WebServer
from tests.sinks.contract import FIELDS, Destination, SinkContract, live, rows, store, storing
from tests.sinks.relay import Relay
from topology import Config, GraphError, Guarantee, TopologyFailed, Unavailable
from topology.testing import Simulation, run_bolt

TOKEN = "t0ken-of-the-test-endpoint"


class Endpoint(Destination):
    secret = TOKEN

    def __init__(self, server, relay, array):
        self._url, self._array = f"http://127.0.0.1:{relay.port}", array
        self.received, self.outage, self.withholding = server.received, relay.outage, relay.withholding
        server.answer = lambda request: 200 if request.path == "/in" else (404, str(request), {})

    def sink(self, path="/in"):
        headers = {"Authorization": "Bearer ${TOKEN}"}
        return HttpPost(self._url + path, headers=headers, array=self._array, batch_seconds=0.005)

    def misconfigured_sink(self):
        return self.sink("/out"), "answers 404.*Check the URL"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    with WebServer() as server:
        yield server


@pytest.fixture(params=[False, True], ids=["single", "array"])
def array(request):
    return request.param


@pytest.fixture
def destination(server, array):
    with Relay(server.server_port) as relay:
        yield Endpoint(server, relay, array)


class TestContract(SinkContract):
    pass


def post(sink, count, **config):
    """On a fake clock."""
    return run_bolt(sink, [{"id": n} for n in range(count)], Config(**config))


def simulated(sink, count):
    return Simulation(storing(IterableSpout(rows(0, count), FIELDS), sink, []))


def refusing(id, answer):
    return lambda request: answer if any(each["id"] == id for each in request.records) else 200


def test_one_connection_carries_a_request_per_tuple(server):
    post(HttpPost(server.url), 3)
    assert [request.body for request in server.requests] == [b'{"id":0}', b'{"id":1}', b'{"id":2}']
    assert len({request.client_port for request in server.requests}) == 1
    assert server.requests[0].headers["content-type"] == "application/json"


def test_an_array_per_batch(server):
    post(HttpPost(server.url, array=True, batch_size=2), 3)
    assert [request.body for request in server.requests] == [b'[{"id":0},{"id":1}]', b'[{"id":2}]']


def test_a_payload_cannot_add_items_to_an_array(server):
    result = run_bolt(HttpPost(server.url, array=True, payload="v"), [{"v": v} for v in ["1", "2,3", "{}"]])
    assert [request.body for request in server.requests] == [b"[1,{}]"]
    assert [letter.values for letter in result.dead_letters] == [{"v": "2,3"}]


@pytest.mark.parametrize("status", [400, 409, 413, 422, 500])
def test_a_tuple_that_is_always_refused_is_a_dead_letter(server, array, status):
    server.answer = refusing(3, (status, "no such\nsensor", {}))
    (letter,) = post(HttpPost(server.url, array=array), 8).dead_letters
    assert letter.values == {"id": 3} and f"answers {status}: no such sensor" in letter.reason
    assert server.received() == [(n,) for n in range(8) if n != 3]


def test_later_tuples_pass_one_that_gets_500_alone(server):
    server.answer = refusing(1, 500)
    with live(HttpPost(server.url), max_attempts=2) as running:
        running.feed(rows(1, 2))
        running.await_outage()
        running.feed(rows(2, 4))
        running.await_done(4)
        assert [letter.values["id"] for letter in running.job.dead_letters()] == [1]
    assert server.received() == [*rows(0, 1), *rows(2, 4)]


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_a_failing_server_is_an_outage(server, array, status):
    server.answer = lambda request: status
    with simulated(HttpPost(server.url, array=array), 3) as simulation:
        simulation.advance(60)
        assert f"answers {status}" in simulation.status().components["sink"].outage
        server.answer = lambda request: 200
        assert simulation.run().dead_letters == []
    assert server.received() == rows(0, 3)


def test_a_last_tuple_that_gets_500_is_given_up_in_the_end(server):
    server.answer = refusing(1, 500)
    with simulated(HttpPost(server.url), 2) as simulation:
        simulation.advance(DOUBT_SECONDS - 10)
        assert simulation.dead_letters == []
        assert [letter.values["id"] for letter in simulation.run().dead_letters] == [1]


@pytest.mark.parametrize("seconds", ["20", "20.5"])
def test_retry_after_is_kept_to(server, seconds):
    asked_at = []

    def answer(request):
        asked_at.append(simulation.now)
        return (429, "", {"Retry-After": seconds}) if len(asked_at) < 3 else 200

    server.answer = answer
    with simulated(HttpPost(server.url), 1) as simulation:
        simulation.run()
    assert [0 <= later - earlier - float(seconds) < 3 for earlier, later in pairwise(asked_at)] == [
        True,
        True,
    ]


@pytest.mark.parametrize(("status", "stored"), [(429, [(0,), (1,)]), (500, []), (503, [])])
def test_at_most_once_retries_only_what_was_turned_away(server, status, stored):
    server.answer = lambda request: status if len(server.requests) == 1 else 200
    result = post(HttpPost(server.url, array=True), 2, guarantee=Guarantee.AT_MOST_ONCE)
    assert (server.received(), len(result.dead_letters)) == (stored, 2 - len(stored))


def test_a_timeout_is_an_outage(server):
    released = threading.Event()
    with live(HttpPost(server.url, timeout=0.5)) as running:
        server.answer = lambda request: released.wait() and 200
        running.feed(rows(1, 2))
        running.await_outage()
        released.set()
        running.await_done(2)
        assert running.forwarded == rows(0, 2)


def test_a_request_that_always_outlasts_the_timeout_is_given_longer(server):
    server.answer = lambda request: threading.Event().wait(0.3) or 200
    result = post(HttpPost(server.url, timeout=0.2), 3)
    assert result.emitted == [(0,), (1,), (2,)]


@pytest.mark.parametrize("id", [0, 1])
def test_a_tuple_that_alone_is_never_answered_is_a_dead_letter(server, array, id):
    released = threading.Event()
    server.answer = lambda request: released.wait() and 503 if {"id": id} in request.records else 200
    result = post(HttpPost(server.url, array=array, timeout=0.05), 3)
    released.set()
    assert [letter.values for letter in result.dead_letters] == [{"id": id}]
    assert set(server.received()) == {(0,), (1,), (2,)} - {(id,)}


def test_a_server_that_answers_nothing_makes_no_dead_letter(server):
    released = threading.Event()
    server.answer = lambda request: released.wait() and 200
    with simulated(HttpPost(server.url, timeout=0.02), 2) as simulation:
        simulation.run_until(lambda: len(server.requests) > 8)
        assert simulation.dead_letters == []
        released.set()
        assert simulation.run().dead_letters == []


def test_the_timeout_ends_an_answer_that_drips():
    def drip():
        with suppress(OSError), listener.accept()[0] as link:
            while True:
                link.sendall(b"HTTP/1.1 102 Processing\r\n\r\n")
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with closing(Poster(url, {}, timeout=0.3)) as poster, pytest.raises(Unavailable, match="timed out"):
            poster.post(url, b"{}")


def test_an_address_that_is_dead_leaves_time_for_the_next(server, monkeypatch):
    """A stand-in for a host whose first address uses up the timeout, on the client's clock."""
    connect, clock = socket.create_connection, SimpleNamespace(now=0.0)

    def connect_late(address, timeout, **options):
        clock.now += timeout
        return connect(address, timeout, **options)

    for module in ("http_client", "http_pool"):
        monkeypatch.setattr(f"bolts.sinks.{module}.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(socket, "create_connection", connect_late)
    with closing(Poster(server.url, {}, timeout=60)) as poster:
        assert poster.post(server.url, b"{}").status == 204


@pytest.mark.parametrize("status", [301, 307, 401, 403, 404, 405])
def test_wrong_settings_stop_and_no_redirect_is_followed(server, status):
    server.answer = lambda request: (status, "", {"Location": f"{server.url}/elsewhere"})
    with pytest.raises(TopologyFailed, match=f"answers {status}"):
        store(HttpPost(f"{server.url}/in"), rows(0, 2))
    assert [request.path for request in server.requests] == ["/in"]


def test_fields_stay_within_their_place_in_the_url(server):
    server.answer = lambda request: 404 if "gone" in request.path else 200
    names = ["a/b?c#d", "@x\r\ny: z", "${TOKEN}", "..", "", None, "gone", "x" * 70_000]
    result = run_bolt(HttpPost(server.url + "/to/{name}?v=1"), [{"name": name} for name in names])
    paths = ["a%2Fb%3Fc%23d", "%40x%0D%0Ay%3A%20z", "%24%7BTOKEN%7D"]
    assert [request.path for request in server.accepted] == [f"/to/{path}?v=1" for path in paths]
    assert [letter.values["name"] for letter in result.dead_letters] == names[3:]


def test_a_field_cannot_follow_a_host_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("URL", server.url)
    with pytest.raises(TopologyFailed, match="path or the query"):
        store(HttpPost("${URL}{text}"), [(0, "/in")])
    assert server.requests == []


def test_a_password_may_hold_any_character(server, monkeypatch):
    monkeypatch.setenv("PASSWORD", "p@ss/w?rd#%41")
    post(HttpPost(server.url.replace("//", "//etl:${PASSWORD}@")), 1)
    assert base64.b64decode(server.requests[0].headers["authorization"][6:]) == b"etl:p@ss/w?rd#%41"


def test_a_secret_in_the_url_is_never_shown(server, monkeypatch, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HOOK", f"{server.url}/hooks/0nly-in-the-url")
    server.answer = lambda request: (400, f"cannot post to {request.path}", {})
    store(sink := HttpPost("${HOOK}"), rows(0, 1), dry=True)
    output = f"{store(sink, rows(0, 1))} {sink} {caplog.text} {capsys.readouterr()}"
    assert "cannot post to" in output and "0nly-in-the-url" not in output


def test_a_header_with_a_line_break_stops_the_job(server, monkeypatch):
    monkeypatch.setenv("SITE", "a\r\nb: c")
    with pytest.raises(TopologyFailed, match="X-Site has a line break"):
        store(HttpPost(server.url, headers={"X-Site": "${SITE}"}), rows(0, 1))


@pytest.fixture
def proxies(monkeypatch):
    """Clears those of this machine, and lets one that the test names apply to loopback."""
    monkeypatch.setattr("bolts.sinks.http_pool.is_loopback", lambda host: False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return monkeypatch


@pytest.mark.parametrize("name", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_may_be_named_without_its_scheme(server, proxies, name):
    proxies.setenv(name, server.url.replace("http://", "etl:secret@"))
    post(HttpPost(f"{server.url}/in"), 1)
    proxies.setenv("NO_PROXY", server.url.removeprefix("http://"))
    post(HttpPost(f"{server.url}/in"), 1)
    assert [request.path for request in server.requests] == [f"{server.url}/in", "/in"]  # A proxy gets all.
    assert ["proxy-authorization" in request.headers for request in server.requests] == [True, False]


@pytest.mark.parametrize(
    ("scheme", "expected"), [("http", "refuses.*407"), ("socks5", "SOCKS"), ("ftp", "not like")]
)
def test_a_proxy_that_cannot_be_used_stops_the_job(server, proxies, scheme, expected):
    proxies.setenv("ALL_PROXY", server.url.replace("http", scheme))
    with pytest.raises(TopologyFailed, match=expected):
        store(HttpPost(server.url.replace("http", "https")), rows(0, 1))


def test_https_to_a_plain_port_suggests_http(server):
    with pytest.raises(TopologyFailed, match="write http://"):
        store(HttpPost(server.url.replace("http", "https")), rows(0, 1))


def test_certificates_are_checked(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = WebServer()
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with server:
        sink = HttpPost(server.url.replace("http", "https"))
        with pytest.raises(TopologyFailed, match="CERTIFICATE_VERIFY_FAILED"):
            store(sink, rows(0, 1))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        store(sink, rows(1, 2))
    assert server.received() == rows(1, 2)


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        ("127.0.0.1/in", {}, "not like https"),
        ("http://{host}/in", {}, "path or the query"),
        ("http://127.0.0.1{path}", {}, "path or the query"),
        ("http://127.0.0.1/{id", {}, "in braces"),
        ("http://127.0.0.1", {"headers": ["X: y"]}, "maps names"),
        ("http://127.0.0.1", {"headers": {"Content-Length": "1"}}, "itself"),
        ("http://127.0.0.1", {"array": 50}, "batch_size"),
        ("http://127.0.0.1", {"timeout": 0}, "timeout"),
    ],
)
def test_wrong_arguments(url, options, message):
    with pytest.raises(GraphError, match=message):
        HttpPost(url, **options)
