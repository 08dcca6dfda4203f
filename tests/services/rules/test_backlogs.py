"""The actions' bolt by itself, in a local run."""

import ssl
from contextlib import contextmanager

import msgspec
import pytest
import trustme

from bolts.rules.actions.bolt import BACKLOG_BYTES, Actions
from bolts.rules.actions.kinds import ActionSpec
from local_cluster import LocalCluster
from tests.publish.web_server import WebServer
from tests.support.waiting import wait_until
from topology import Config, Spout, TopologyBuilder


class Results(Spout):
    outputs = ["rule", "rows"]

    def __init__(self, count):
        self.left = list(range(count))

    def next_tuple(self):
        if self.left:
            self.emit(["r", [{"n": self.left.pop(0)}]])


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


@contextmanager
def running(web, count, backlog_bytes=BACKLOG_BYTES, **more):
    properties = {"url": web.url, "method": "post", "sendSingle": True, "timeout": "2m"} | more

    class Configured(Actions):
        def prepare(self, context):
            super().prepare(context)
            self.reconfigure(msgspec.to_builtins([ActionSpec("r", "rest", "token", properties)]))

    builder = TopologyBuilder("backlogs", Config(max_pending=10))
    builder.set_spout("results", Results(count))
    builder.set_bolt("actions", Configured(backlog_bytes)).shuffle_grouping("results")
    with LocalCluster() as cluster:
        job = cluster.submit(builder.create_topology())
        wait_until(lambda: job.status().components["results"].counters.acked == count, job.status)
        yield job


def test_a_full_backlog_overflows_into_dead_letters_and_the_rest_is_sent_by_the_next_run(web):
    web.answer = lambda request: 503
    with running(web, 100, backlog_bytes=100) as job:
        letters = job.dead_letters()
    assert 50 < len(letters) < 100
    assert all("backlog is full" in letter.reason for letter in letters)
    web.answer = lambda request: 204
    with running(web, 0):
        wait_until(lambda: len(web.accepted) == 100 - len(letters))
    buried = [letter.values["rows"][0]["n"] for letter in letters]
    assert [n for (n,) in web.received()] + buried == list(range(100))


def test_a_result_that_breaks_the_server_does_not_block_those_behind_it(web):
    web.answer = lambda request: 500 if request.records == [{"n": 0}] else 204
    with running(web, 30) as job:
        (letter,) = wait_until(job.dead_letters)
        wait_until(lambda: len(web.accepted) == 29)
    assert letter.values["rows"] == [{"n": 0}]
    assert web.received() == [(n,) for n in range(1, 30)]


@pytest.mark.parametrize("trust", ["rootCaPath", "insecureSkipVerify", None])
def test_a_put_over_tls(trust, tmp_path):
    authority, tls, web = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), WebServer()
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    web.socket = tls.wrap_socket(web.socket, server_side=True)
    posts = web.RequestHandlerClass
    web.RequestHandlerClass = type("Puts", (posts,), {"do_PUT": posts.do_POST, "do_POST": None})
    more = {"rootCaPath": {trust: str(tmp_path / "ca.pem")}, "insecureSkipVerify": {trust: True}}.get(
        trust, {}
    )
    with web, running(web, 1, url=web.url.replace("http", "https"), method="PUT", **more) as job:
        wait_until(lambda: web.accepted or job.status().components["actions"].gauges.get("waiting_actions"))
    assert web.received() == ([(0,)] if trust else [])
