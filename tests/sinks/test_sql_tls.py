"""Beyond this host, TLS is required unless the user says otherwise. Nothing here dials another host."""

import pytest

from bolts import SqlInsert
from tests.sinks.databases import failure
from topology.connect.postgres import driver_options
from topology.connect.sql.vertica import options as vertica
from topology.connect.url import split_url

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
        ("/home?host=/run/postgresql,db.example", {}, "require"),
        ("localhost/home", {"PGHOSTADDR": "192.0.2.1"}, "require"),
        ("/home", {"PGSERVICE": "far"}, "require"),
        ("/home", {"PGSERVICE": "strict"}, "verify-ca"),
        ("/home?service=far", {"PGSERVICE": "near"}, "require"),
        ("/home?service=near", {}, "prefer"),
        ("/home?service=near", {"PGHOST": "db.example"}, "require"),
        ("db.example/home", {"PGSSLMODE": "prefer"}, "prefer"),
    ],
)
def test_postgresql_goes_by_all_that_libpq_reads(services, monkeypatch, rest, environment, mode):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert driver_options(split_url(f"postgresql://{rest}"))["sslmode"] == mode


def test_an_unknown_service_stops_the_job(services, postgres):
    assert '"absent" not found' in failure(SqlInsert(f"{postgres.url()}?service=absent", "t"))


@pytest.mark.parametrize(
    ("rest", "mode"),
    [
        ("localhost/db", "prefer"),
        ("db.example/db", "require"),
        ("localhost/db?backup_server_node=db.example", "require"),
        ("localhost/db?connection_load_balance=on", "require"),
        ("db.example/db?tlsmode=disable", "disable"),
    ],
)
def test_vertica_goes_by_every_node_that_it_may_reach(rest, mode):
    assert vertica.driver_options(split_url(f"vertica://{rest}"))["tlsmode"] == mode


@pytest.mark.filterwarnings("ignore:Load balancing")
def test_a_vertica_without_tls_is_told_with_the_remedy(stand_in):
    url = stand_in.url.replace("tlsmode=disable", "connection_load_balance=on")
    assert "add ?tlsmode=disable" in failure(SqlInsert(url, "t"))
