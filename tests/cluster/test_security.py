"""Closed by default, on one host."""

import http.client
import io
import json
import random
import sqlite3
import stat
import zipfile
from contextlib import closing, suppress

import msgspec
import psutil
import pytest
import zmq
from zmq.utils import z85

from cluster.client import Client, Refused
from cluster.project import archive
from cluster.web.gate import MAX_BODY_BYTES
from cluster.wire.control import PROTOCOL, PROTOCOL_HEADER, Recipe, Submission, Version
from cluster.wire.mesh import Mesh
from tests.support.pool import cli, processes_of, refusal, write_project
from tests.support.vertica import VerticaStandIn
from tests.support.waiting import wait_until
from topology.engine.links import MAX_FRAME_BYTES, Links


def call(pool, method, path, headers):
    address = (pool.home / "pool" / "address").read_text().removeprefix("http://")
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def bearer(pool):
    return {"Authorization": f"Bearer {(pool.home / 'token').read_text()}"}


def test_every_listener_is_on_loopback_and_the_home_is_private(pool, numbers):
    cli("submit", numbers.write(workers=2))
    sockets = [it for process in processes_of(pool.home) for it in process.net_connections()]
    assert [it.laddr.ip for it in sockets if it.status == psutil.CONN_LISTEN] == 3 * ["127.0.0.1"]
    assert stat.S_IMODE((pool.home / "token").stat().st_mode) == 0o600
    assert stat.S_IMODE(pool.home.stat().st_mode) == 0o700
    assert (pool.home / "token").read_text() not in pool.output


def test_every_route_needs_the_token(pool):
    _, described = call(pool, "GET", "/openapi.json", bearer(pool))
    routes = [(method.upper(), path) for path, methods in described["paths"].items() for method in methods]
    assert ("POST", "/api/topologies") in routes
    routes.remove(("GET", "/health"))
    almost = {"Authorization": bearer(pool)["Authorization"][:-1]}
    for method, path in [*routes, ("GET", "/openapi.json"), ("GET", "/")]:
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer é"}, almost):
            assert call(pool, method, path.replace("{", "").replace("}", ""), headers)[0] == 401
    assert "Set TOPOLOGY_TOKEN" in refusal("list", env={"TOPOLOGY_TOKEN": "not-the-token"})


def test_another_protocol_and_an_oversized_request_are_refused_unread(pool):
    status, answer = call(pool, "GET", "/api/topologies", bearer(pool) | {PROTOCOL_HEADER: PROTOCOL + 1})
    assert status == 409
    assert "Install the same release" in answer["detail"]
    # No body is sent, so an answer shows that none was waited for.
    status, answer = call(
        pool, "POST", "/api/topologies", bearer(pool) | {"Content-Length": MAX_BODY_BYTES + 1}
    )
    assert status == 413
    assert "192 MiB" in answer["detail"]
    assert call(pool, "POST", "/api/topologies", bearer(pool) | {"Transfer-Encoding": "chunked"})[0] == 411


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for name, content in {"job.py": b"", **files}.items():
            packed.writestr(name, content)
    return buffer.getvalue()


def test_a_bad_submission_is_refused_and_writes_nothing(pool, numbers, tmp_path):
    graph = json.loads(cli("graph", numbers.write(), "--json").stdout)
    sound = Version(project="", recipe=Recipe(file="job.py"), graph=graph, launch_directory="/")

    def refusal_of(packed, **changes):
        with pytest.raises(Refused) as refused:
            version = msgspec.structs.replace(sound, **changes)
            Client().post("topologies", body=Submission(version=version, archive=packed))
        assert refused.value.status == 400
        return str(refused.value)

    for name in ("../escaped", "a/../../escaped", "..\\escaped", f"{tmp_path}/escaped", "C:/escaped"):
        assert "outside its folder" in refusal_of(zipped({name: b"x"}))
    assert "outside its folder" in refusal_of(zipped({}), working_directory="../escaped")
    assert "does not hold" in refusal_of(zipped({}), recipe=Recipe(file="../job.py"))
    assert "will not do" in refusal_of(zipped({}), graph=graph | {"name": "../escaped"})
    assert "malformed" in refusal_of(zipped({}), graph={"name": "job"})
    assert "not a whole" in refusal_of(zipped({})[:-10])
    assert "over the limit" in refusal_of(zipped({"zeros": bytes(archive.MAX_BYTES + 1)}))
    assert not list(tmp_path.rglob("escaped*"))
    assert Client().get("topologies") == []


class TestMesh:
    KEY = bytes(range(32))

    @pytest.fixture(autouse=True)
    def meshes(self):
        with closing(Mesh(self.KEY, "127.0.0.1")) as self.mesh, zmq.Context() as self.context:
            self.context.linger = 0
            self.sockets = []
            yield
            self.context.destroy()

    def dial(self, secret):
        """Knows the mesh's public key. Returns the socket, and one that tells when it is cut off."""
        self.sockets.append(sender := self.context.socket(zmq.PUSH))
        if secret:
            sender.curve_secretkey = z85.encode(secret)
            sender.curve_publickey = zmq.curve_public(z85.encode(secret))
            sender.curve_serverkey = zmq.curve_public(z85.encode(self.KEY))
        self.sockets.append(ended := sender.get_monitor_socket(zmq.EVENT_DISCONNECTED))
        sender.connect(f"tcp://127.0.0.1:{self.mesh.port}")
        return sender, ended

    def frames_up_to_a_sound_one(self):
        self.dial(self.KEY)[0].send(b"sound")
        frames = []
        wait_until(lambda: frames.extend(self.mesh.frames()) or b"sound" in frames)
        return frames

    @pytest.mark.parametrize(
        ("secret", "size"),
        [(None, 10), (bytes(range(1, 33)), 10), (KEY, 2 * MAX_FRAME_BYTES)],
        ids=["no key", "an unknown key", "an oversized frame"],
    )
    def test_the_sender_is_cut_off_and_delivers_nothing(self, secret, size):
        sender, ended = self.dial(secret)
        with suppress(zmq.Again):  # It may have been cut off already.
            sender.send(bytes(size), zmq.DONTWAIT)
        wait_until(lambda: ended.poll(0), "the connection to be closed")
        assert self.frames_up_to_a_sound_one() == [b"sound"]

    def test_cut_and_garbled_frames_are_dropped_and_the_message_still_arrives(self):
        sent, dice = [], random.Random(1)
        theirs, ours = Links(0, 10, lambda _, frame: sent.append(frame)), Links(1, 11, lambda *_: None)
        for links in (theirs, ours):
            links.set_members(1, [10, 11])
        theirs.send(1, message := dice.randbytes(MAX_FRAME_BYTES + 100), 0)
        short = sent[-1]
        bad = [short[:end] for end in range(len(short))] + [dice.randbytes(size) for size in range(100)]
        bad += [short[:at] + bytes([short[at] ^ 1]) + short[at + 1 :] for at in range(len(short))]
        sender, received = self.dial(self.KEY)[0], []
        for frame in [*bad, *sent]:
            sender.send(frame)

        def receive():
            received.extend(payload for frame in self.mesh.frames() for payload in ours.receive(frame, 0))
            return received

        assert wait_until(receive) == [message]


PASSWORD = "hunter2-Zq9"
CARELESS = """
import itertools, os, time
from bolts import SqlInsert
from spouts import IterableSpout
from topology import Bolt, Config, TopologyBuilder

class Careless(Bolt):
    outputs = ["id"]

    def execute(self, tup):
        time.sleep(0.01)
        print("connecting to", url := os.path.expandvars({url!r}))
        if tup.value % 2:
            raise RuntimeError("cannot reach " + url)
        self.emit([url])

builder = TopologyBuilder("job", Config(workers=2, max_attempts=1, debug=True))
builder.set_spout("rows", IterableSpout(itertools.count))
builder.set_bolt("careless", Careless()).shuffle_grouping("rows")
builder.set_bolt("store", SqlInsert({url!r}, "public.t")).shuffle_grouping("careless")
"""


@pytest.mark.parametrize("written", [PASSWORD, "${DB_PASSWORD}"], ids=["literal", "by name"])
def test_a_password_shows_in_no_output(start_pool, tmp_path, monkeypatch, written):
    """The careless bolt is in another worker than the sink that connects."""
    if written != PASSWORD:
        monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    with VerticaStandIn(PASSWORD) as vertica:
        vertica.create_table("public.t", "id VARCHAR(200)")
        source = CARELESS.format(url=vertica.url.replace(PASSWORD, written))
        job, pool = write_project(tmp_path / "project", source), start_pool()
        outputs = [cli("submit", job)]
        pool.await_status("job", lambda status: status["dead_letters"] and "cannot reach" in str(status))
        wait_until(lambda: "Traceback" in cli("logs", "job").stdout)
        showing = [["logs"], ["status"], ["status", "--json"], ["dead-letters"], ["dead-letters", "--json"]]
        for verb, *options in [*showing, ["tap", "careless", "-n", 1]]:
            outputs.append(cli(verb, "job", *options))
            assert "etl:***@" in outputs[-1].stdout
        outputs += [cli("graph", job, "--json"), cli("list", "--json"), cli("kill", "job")]
        vertica.password = "changed"
        outputs += [cli(verb, job, check=False) for verb in ("submit", "run")]
        outputs.append(
            cli("run", write_project(job.parent, source.replace("SqlInsert(", "Typo(")), check=False)
        )
        assert [done.returncode for done in outputs[-3:]] == [1, 1, 1]
    for text in [pool.output, *(done.stdout + done.stderr for done in outputs)]:
        assert PASSWORD not in text
    with closing(sqlite3.connect(pool.home / "pool" / "state.db")) as store:
        (record,) = store.execute("SELECT body FROM topology_records WHERE kind = 'job'").fetchone()
    assert PASSWORD.encode() not in record
