import pytest

from tests.support.pool import Pool, cli, processes_of
from tests.support.waiting import wait_until
from topology.api.errors import BadSetting, Unavailable
from topology.store import jobs
from topology.store.positions import StoredPositions
from topology.store.schema import migrate
from topology.store.scope import Fenced, Scope


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def test_a_second_pool_is_kept_out_also_after_a_restart(postgres, url, start_pool, new_flow, tmp_path):
    def second_pool():
        env = {"TOPOLOGY_HOME": str(tmp_path / "second")}
        return cli("pool", "--workers", 0, "--port", 0, "--state", url, env=env, check=False, timeout=60)

    flow = new_flow(start_pool(1, "--state", url), workers=1).submit()
    assert "Another pool is using the state store" in second_pool().stderr

    with postgres.stopped():
        flow.await_problem("outage", "state store")
    flow.await_health()

    assert "Another pool is using the state store" in second_pool().stderr
    flow.send(10)
    flow.finish()


def test_a_pool_elsewhere_takes_over_from_a_dead_one_whose_workers_then_end(
    url, start_pool, new_flow, tmp_path, monkeypatch, request
):
    first = start_pool(1, "--state", url)
    flow = new_flow(first, workers=1).submit()
    stale = flow.worker("source")  # It is idle, so no refused write tells it.
    first.process.kill()

    monkeypatch.setenv("TOPOLOGY_HOME", str(home := tmp_path / "second"))
    flow.pool = Pool(home, "--workers", 1, "--port", 0, "--state", url)
    request.addfinalizer(flow.pool.destroy)
    flow.pool.start()

    wait_until(lambda: stale not in processes_of(first.home), "the stale worker to end")
    flow.send(1000)
    assert not flow.finish().repeated


def test_a_coordinator_whose_lock_another_took_during_a_restart_writes_no_more(postgres, url, connect):
    migrate(first := connect(url, as_coordinator=True))
    with postgres.stopped(), pytest.raises(Unavailable):
        migrate(first)

    migrate(second := connect(url, as_coordinator=True))
    second.close()

    with pytest.raises(BadSetting, match="Another pool"):
        migrate(first)


def test_a_life_that_is_paused_in_a_write_does_not_hold_up_its_replacement(database, url, connect):
    def replace_life():
        try:
            with database.transaction() as sql:
                jobs.set_lives(sql, "job", [2])
        except Unavailable:
            return False
        return True

    with database.transaction() as sql:
        jobs.set_lives(sql, "job", [1])
    paused = Scope(connect(url), "job", 1)

    with pytest.raises(Unavailable), paused.writing() as sql:
        sql.execute("INSERT INTO topology_positions VALUES ('job', 'spout', 'a', '1')")
        wait_until(replace_life)

    assert StoredPositions(paused, "spout").load() == {}
    with pytest.raises(Fenced):
        StoredPositions(paused, "spout").save({"a": 1})


def test_a_read_only_database_is_an_outage(postgres, url, database):
    setting = f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only ="
    positions = StoredPositions(Scope(database, "job"), "spout")
    postgres.execute(f"{setting} on")
    database.close()

    with pytest.raises(Unavailable, match="read-only"):
        positions.save({"a": 1})

    postgres.execute(f"{setting} off")
    positions.save({"a": 2})
    assert positions.load() == {"a": 2}


def test_a_wrong_password_or_database_is_a_wrong_setting_that_quotes_no_secret(postgres, url, connect):
    for wrong, words in [
        (url.replace(postgres.password, "not-the-password"), "authentication failed"),
        (postgres.url("missing"), "does not exist"),
    ]:
        with pytest.raises(BadSetting, match=words) as refusal:
            migrate(connect(wrong))
        assert postgres.password not in str(refusal.value) and "not-the-password" not in str(refusal.value)
