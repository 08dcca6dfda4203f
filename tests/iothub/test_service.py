"""The table service on a real pool. Its run on Cassandra is in tests/cassandra/test_service.py."""

import json
import sqlite3
from contextlib import closing

import httpx
import psycopg
import pytest

from cluster.cli.table_service import summary
from cluster.client import Client, Refused
from tests.support.iothub.service import Service, hub_variables, spec
from tests.support.pool import cli, refusal
from tests.support.postgres import postgres  # noqa: F401
from tests.support.waiting import wait_until


@pytest.fixture
def file(tmp_path):
    return tmp_path / "site.conf"


def declare(file, *tables, source=""):
    file.write_text(
        f"{source}\ndatabase.url = sqlite:///{file.with_suffix('.db')}\ntables = {json.dumps(tables)}"
    )


def ids(file, table):
    with closing(sqlite3.connect(file.with_suffix(".db"), timeout=60)) as database:
        return sorted(id for (id,) in database.execute(f'SELECT id FROM "site.{table}"'))


def test_tables_and_the_position_outlast_a_restart(hub, file, topology_home):
    def send(id):
        hub.send(b"x", id=id)
        wait_until(lambda: id in ids(file, "added"), service.health)

    declare(file, spec("kept"), spec("deleted"), spec("dropped"))
    with Service(topology_home, file, hub_variables(hub)) as service:
        service.start()
        assert service.change("POST", "/api/tables", json=spec("added")).json() == spec("added")
        send("1")
        service.await_health(state="streaming", healthy=True, lag=0, rowsWritten=4)
        assert service.call("DELETE", "/api/tables/site/Deleted").json() == spec("deleted")
        assert service.change("POST", "/api/streaming/restart").text == "Streaming restarted"
        send("2")
        check_refusals(service)
        service.stop()

        hub.send(b"x", id="3")
        declare(file, spec("kept"), spec("deleted"), spec("new"))
        service.start()
        assert service.tables() == ["added", "kept", "new"]
        assert "site.deleted was removed through the API" in service.output
        service.await_health(lag=0, messagesFinished=1)
        expected = {"added": "123", "kept": "123", "new": "3", "deleted": "1", "dropped": "12"}
        assert {table: "".join(ids(file, table)) for table in expected} == expected

        key, hub.key = hub.key, "rotated"
        hub.evict("amqp:link:detach-forced", "The key has changed.")
        health = service.await_health(state="failed", healthy=False)
        assert "Check the key" in health["problems"][0]
        wait_until(lambda: "Check the key" in service.output)
    stored = b"".join(path.read_bytes() for path in topology_home.rglob("*") if path.is_file())
    assert key.encode() not in stored + service.output.encode()


def check_refusals(service):
    assert service.url.startswith("http://127.0.0.1:")
    for method, path in [("GET", "/status"), ("GET", "/api/tables"), ("POST", "/api/streaming/stop")]:
        assert httpx.request(method, service.url + path, trust_env=False).status_code == 401
    keyless = spec("wrong", columns=spec("wrong")["columns"][1:])
    clashing = spec("kept", columns=[spec("kept")["columns"][1] | {"key": "Partition"}])
    for body, status, message in [
        (b"{", 400, "not a table's spec as JSON"),
        (b"[" * 100_000, 400, "not a table's spec as JSON"),
        (b" " * 300_000, 413, "at most 256 KiB"),
        (b"[]", 400, "spec"),
        (json.dumps(keyless), 400, "Partition"),
        (json.dumps(clashing), 400, "key"),
    ]:
        reply = service.call("POST", "/api/tables", content=body)
        assert (reply.status_code, message in reply.text) == (status, True), reply.text
    reply = service.call("DELETE", "/api/tables/site/keep")
    assert (reply.status_code, "Did you mean 'site.kept'" in reply.text) == (404, True)
    assert service.tables() == ["added", "dropped", "kept"]


def test_a_running_pool_takes_a_file_and_waits_for_a_table(hub, file, start_pool, postgres):  # noqa: F811
    def run(statement):
        with psycopg.connect(env["DATABASE"], autocommit=True) as database:
            cursor = database.execute(statement)
            return cursor.description and cursor.fetchall()

    env = hub_variables(hub) | {"DATABASE": postgres.new_database()}
    start_pool(1, env=env)
    client = Client()
    with pytest.raises(Refused, match="topology tables FILE --submit"):
        client.post("tables", body=spec("early"))
    for body in (b"one", b"two"):
        hub.send(body, partition=0)
    file.write_text("database.url = ${?DATABASE}\n")
    cli("tables", "--submit", env=env | {"CONFIG_FILE": str(file)})
    wait_until(lambda: client.get("topologies", "tables")["state"] == "inactive")
    client.post("tables", body=spec("late"))
    both = [("0:0", "one"), ("0:1", "two")]
    wait_until(lambda: sorted(run("SELECT id, content FROM site.late")) == both)

    # The file does not have this table, so its clash must not refuse the file.
    run("ALTER TABLE site.late ALTER content TYPE int USING 0")
    file.write_text(file.read_text() + f"tables = [{json.dumps(spec('again'))}]")
    cli("tables", file, "--submit", "--reset", env=env)
    wait_until(lambda: sorted(run("SELECT id, content FROM site.again")) == both)


def test_the_command_tells_of_messages_that_have_no_row_of_their_own():
    health = {"state": "streaming", "problems": [], "deadLetters": 0, "sameKey": 0}
    assert summary(health) == "streaming"
    assert "topology dead-letters tables" in summary(health | {"deadLetters": 1})
    assert "the same key" in summary(health | {"sameKey": 1})
    assert summary(health | {"problems": ["worker 0 waits for a slot on any host"]}) is None


def test_a_missing_file_is_one_message(file):
    assert "site.conf" in refusal("tables", file)
