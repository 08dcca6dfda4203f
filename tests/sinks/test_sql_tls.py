"""Beyond this host, a server is verified unless the user says otherwise. Nothing here dials another host."""

import ssl

import pytest
import trustme

from bolts import SqlInsert
from tests.sinks.databases import failure
from tests.support.vertica import VerticaStandIn
from topology import BadSetting
from topology.connect.postgres import driver_options
from topology.connect.sql.vertica import options as vertica
from topology.connect.url import split_url
from topology.store.opening import open_database
from topology.store.schema import migrate
from topology.testing import run_bolt

SERVICES = "[near]\nhost=127.0.0.1\n[far]\nhost=db.example\n[strict]\nhost=db.example\nsslmode=verify-ca\n"


@pytest.fixture
def services(monkeypatch, tmp_path):
    for name in ("PGSSLMODE", "PGHOST", "PGHOSTADDR", "PGSERVICE"):
        monkeypatch.delenv(name, raising=False)
    (file := tmp_path / "services").write_text(SERVICES)
    monkeypatch.setenv("PGSERVICEFILE", str(file))


@pytest.mark.parametrize(
    ("rest", "environment", "mode"),
    [
        ("/home", {}, "prefer"),
        ("localhost/home", {}, "prefer"),
        ("/home?host=/run/postgresql,db.example", {}, "verify-full"),
        ("localhost/home", {"PGHOSTADDR": "192.0.2.1"}, "verify-full"),
        ("/home", {"PGSERVICE": "far"}, "verify-full"),
        ("/home", {"PGSERVICE": "strict"}, "verify-ca"),
        ("/home?service=far", {"PGSERVICE": "near"}, "verify-full"),
        ("/home?service=near", {}, "prefer"),
        ("/home?service=near", {"PGHOST": "db.example"}, "verify-full"),
        ("db.example/home", {"PGSSLMODE": "prefer"}, "prefer"),
    ],
)
def test_postgresql_goes_by_all_that_libpq_reads(services, monkeypatch, rest, environment, mode):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert driver_options(split_url(f"postgresql://{rest}"))["sslmode"] == mode


def test_postgresql_is_checked_against_the_systems_authorities(services, postgres, monkeypatch):
    monkeypatch.setattr("topology.connect.postgres.is_loopback", lambda host: False)
    url = postgres.new_database()
    assert "?sslrootcert=FILE" in failure(SqlInsert(url, "t"))
    with pytest.raises(BadSetting, match="certificate verify failed"):
        migrate(open_database(url))
    assert run_bolt(SqlInsert(f"{url}?sslmode=require", "t", create=True), [{"id": 1}]).emitted
    for variable in ("SSL_CERT_FILE", "PGSSLROOTCERT"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(postgres.ca_file))
            assert run_bolt(SqlInsert(url, "t"), [{"id": 1}]).emitted
            assert "does not match" in failure(SqlInsert(url.replace("127.0.0.1", "localhost"), "t"))


def test_an_unknown_service_stops_the_job(services, postgres):
    assert '"absent" not found' in failure(SqlInsert(f"{postgres.url()}?service=absent", "t"))


@pytest.mark.parametrize(
    ("rest", "mode"),
    [
        ("localhost/db", "prefer"),
        ("db.example/db", "verify-full"),
        ("localhost/db?backup_server_node=db.example", "verify-full"),
        ("localhost/db?connection_load_balance=on", "verify-full"),
        ("db.example/db?tlsmode=disable", "disable"),
    ],
)
def test_vertica_goes_by_every_node_that_it_may_reach(rest, mode):
    assert vertica.driver_options(split_url(f"vertica://{rest}"))["tlsmode"] == mode


@pytest.mark.filterwarnings("ignore:Load balancing")
def test_a_vertica_without_tls_is_told_with_the_remedy(stand_in):
    url = stand_in.url.replace("tlsmode=disable", "connection_load_balance=on")
    assert "add ?tlsmode=disable" in failure(SqlInsert(url, "t"))


def test_vertica_is_checked_against_the_systems_authorities(tmp_path, monkeypatch):
    monkeypatch.setattr(vertica, "is_loopback", lambda host: False)
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with VerticaStandIn(tls=context) as server:
        server.create_table("t", "id INT")
        sink = SqlInsert(server.url.removesuffix("?tlsmode=disable"), "t")
        assert "?tls_cafile=FILE" in failure(sink)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert run_bolt(sink, [{"id": 1}]).emitted
