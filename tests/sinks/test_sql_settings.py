"""SqlInsert's arguments and URLs."""

import logging
import ssl
import subprocess
import sys
import traceback

import pytest
import trustme

from bolts.sinks.sql import SqlInsert
from local_cluster import LocalCluster
from tests.sinks import databases
from tests.sinks.databases import job, numbered
from tests.support.vertica import VerticaStandIn
from topology import GraphError
from topology.testing import run_bolt

SQLITE = "sqlite:///unused.db"
AWKWARD = "p@ss/w:o?r#d&=%41 ${X}'é"


def stores(server, url):
    server.create_table("t", "id INT")
    run_bolt(SqlInsert(url, "t"), [{"id": 1}])
    return server.rows("t") == [(1,)]


def failure(url):
    return databases.failure(SqlInsert(url, "t"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["readings", SQLITE], "a URL and a table"),
        (["readings.db", "t"], "not like"),
        (["vertika://127.0.0.1/db", "t"], "Did you mean 'vertica'"),
        (["vertica:///db", "t"], "no host"),
        (["vertica://127.0.0.1/db?tlsmod=require", "t"], "Did you mean 'tlsmode'"),
        (["vertica://127.0.0.1/db?autocommit=on", "t"], "an option that vertica lacks"),
        (["sqlite://readings.db", "t"], "needs a file"),
        (["sqlite:///:memory:", "t"], "needs a file"),
        ([SQLITE, "t", "id"], "columns is like"),
        ([SQLITE, "t", {}], "columns is like"),
        ([SQLITE, "t", {"id": "a", "ID": "b"}], "one column"),
        (["duckdb:///:memory:", "t"], "needs a file"),
        (["postgresql://127.0.0.1/db?sslmod=require", "t"], "Did you mean 'sslmode'"),
        ([SQLITE, "t", None, []], "key is like"),
        ([SQLITE, "t", None, True], "key is like"),
        ([SQLITE, "t", ["a"], "id"], "not in columns="),
        ([SQLITE, "t", None, "id", "seen"], "create is True or False"),
        ([SQLITE, "t", None, None, False, "seen"], "add key="),
        ([SQLITE, "t", None, "id", False, "id"], "not in the key"),
    ],
)
def test_wrong_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(GraphError, match=message):
        SqlInsert(*arguments)


def test_wrong_fields_are_refused_when_the_topology_is_built():
    with pytest.raises(GraphError, match=r"'sink'.*'valeu'.*Did you mean 'value'"):
        job(SqlInsert(SQLITE, "t", {"id": "valeu"}), [], ["value"])
    with pytest.raises(GraphError, match="one column"):
        job(SqlInsert(SQLITE, "t"), [], ["id", "ID"])
    with pytest.raises(GraphError, match=r"version=.*'sen'.*Did you mean 'seen'"):
        job(SqlInsert(SQLITE, "t", key="id", version="sen"), [], ["id", "seen"])


def test_vertica_gets_large_batches_and_sqlite_quick_ones():
    vertica = SqlInsert("vertica://127.0.0.1/db", "t")
    assert (vertica.batch_size, vertica.batch_seconds) == (100_000, 10)
    assert SqlInsert(SQLITE, "t").batch_seconds < 1
    assert SqlInsert("vertica://127.0.0.1/db", "t", batch_size=7).batch_size == 7
    with pytest.raises(GraphError, match="batch_seconds"):
        SqlInsert(SQLITE, "t", batch_seconds=0)


def test_the_driver_is_imported_on_use():
    code = f"import sys, bolts; bolts.SqlInsert({SQLITE!r}, 't'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"vertica_python", "psycopg", "duckdb", "pyarrow"}.intersection(loaded)


@pytest.mark.parametrize(
    "url",
    [
        "vertica://etl:${PASSWORD}@127.0.0.1:${PORT}/VMart?tlsmode=disable",
        "vertica+vertica_python://etl:${PASSWORD}@${ADDRESS}/VMart?tlsmode=disable",
        "jdbc:vertica://127.0.0.1:${PORT}/VMart?user=etl&password=${PASSWORD}&TLSmode=disable",
    ],
)
def test_a_password_from_the_environment_may_hold_anything(monkeypatch, url):
    with VerticaStandIn(AWKWARD) as server:
        monkeypatch.setenv("PASSWORD", AWKWARD)
        monkeypatch.setenv("PORT", str(server.port))
        monkeypatch.setenv("ADDRESS", f"127.0.0.1:{server.port}")
        assert stores(server, url)


def test_a_literal_password_is_percent_decoded():
    with VerticaStandIn("a/b?c%d+e") as server:
        assert stores(server, server.url)


def test_the_whole_url_may_come_from_the_environment(stand_in, monkeypatch):
    stand_in.create_table("t", "id INT")
    sink = SqlInsert("${DATABASE}", "t")
    monkeypatch.setenv("DATABASE", stand_in.url)
    LocalCluster().run(job(sink, numbered(5000)))
    assert stand_in.rows("t") == numbered(5000)
    assert stand_in.loads("t") == 1


@pytest.mark.parametrize(
    "url",
    [
        "vertica://etl:hunter/two@127.0.0.1/db",
        "vertica://etl:12/hunter@127.0.0.1/db",
        "vertica://etl:12?hunter@127.0.0.1/db",
        "jdbc:vertica://127.0.0.1/db?password=first-part&hunter=two",
    ],
)
def test_a_url_that_is_refused_is_not_quoted(url):
    with pytest.raises(GraphError) as caught:
        SqlInsert(url, "t")
    assert "hunter" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("literal", [True, False])
def test_a_refused_password_stops_the_job_and_shows_nowhere(stand_in, monkeypatch, caplog, literal):
    caplog.set_level(logging.DEBUG)
    password = f"wrong-{literal}-secret"
    monkeypatch.setenv("PASSWORD", password)
    url = stand_in.url.replace(stand_in.password, password if literal else "${PASSWORD}")
    sink, message = SqlInsert(url, "t"), failure(url)
    assert "Invalid username or password. Check the URL's user, password" in message
    assert password not in f"{message} {caplog.text} {sink!r} {vars(sink)}"


def test_a_password_in_a_row_stays_out_of_the_reason(stand_in):
    stand_in.create_table("t", "id INT")
    [letter] = run_bolt(SqlInsert(stand_in.url, "t"), [{"id": stand_in.password}]).dead_letters
    assert "not a number" in letter.reason and stand_in.password not in letter.reason


def test_wrong_connection_settings_stop_the_job(stand_in):
    url = stand_in.url
    assert '"Other" does not exist' in failure(url.replace("VMart", "Other"))
    assert "UNSET_NAME is not set" in failure(url.replace("VMart", "${UNSET_NAME}"))
    assert "Did you mean 'require'" in failure(url.replace("disable", "required"))
    assert "does not offer TLS" in failure(url.replace("disable", "require"))
    assert "needs the URL's tls_cafile" in failure(url.replace("disable", "verify-ca"))
    assert "number of seconds" in failure(url + "&connection_timeout=never")


def test_a_backup_node_is_used_when_the_first_is_down(stand_in):
    with VerticaStandIn() as down:
        pass
    assert stores(stand_in, f"{down.url}&BackupServerNode=127.0.0.1:{down.port},127.0.0.1:{stand_in.port}")


def test_a_certificate_file_has_the_server_verified(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "right.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "wrong.pem")
    with VerticaStandIn(tls=context) as server:
        url = server.url.replace("tlsmode=disable", f"tls_cafile={tmp_path}")
        assert stores(server, f"{url}/right.pem")
        assert "CERTIFICATE_VERIFY_FAILED" in failure(f"{url}/wrong.pem")
        assert "No such file" in failure(f"{url}/absent.pem")
        assert "would ignore" in failure(f"{url}/right.pem&tlsmode=require")


def test_a_relative_sqlite_path_starts_at_the_working_directory(sqlite, monkeypatch):
    sqlite.create("id INT")
    monkeypatch.chdir(sqlite.path.parent)
    run_bolt(SqlInsert(f"sqlite:///{sqlite.path.name}", "t"), [{"id": 1}])
    assert sqlite.rows() == [(1,)]


def test_a_missing_or_foreign_sqlite_file_stops_the_job(sqlite):
    assert f"no SQLite file {sqlite.path}" in failure(sqlite.url)
    assert not sqlite.path.exists()
    sqlite.path.write_text("id\n" * 100)
    assert "not a database" in failure(sqlite.url)


def test_a_dry_run_prints_and_connects_to_nothing(stand_in, capsys):
    sink = SqlInsert(stand_in.url, "t", {"id": "value"})
    LocalCluster().run(job(sink, [(b"a", 1), (b"b", 2)], ["value", "offset"]), dry=True)
    assert "t: id=b'a'\nt: id=b'b'\n" in capsys.readouterr().out
    assert stand_in.connections == 0
