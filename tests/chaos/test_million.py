import pytest

from tests.chaos.flow import AT_LEAST_ONCE, AT_MOST_ONCE

MILLION = 1_000_000


@pytest.mark.parametrize("guarantee", [AT_LEAST_ONCE, pytest.param(AT_MOST_ONCE, marks=pytest.mark.soak)])
def test_a_million_kafka_records_with_a_worker_killed_on_the_way(pool, kafka, new_flow, guarantee):
    flow = new_flow(pool, kafka, workers=2, parallelism=2, guarantee=guarantee, gate=MILLION // 2)
    flow.send(MILLION)
    flow.submit().await_gate()

    flow.await_status(lambda it: it["components"]["source"]["pending"])
    flow.worker("store").kill()
    flow.await_status(lambda it: it["workers"][0]["restarts"] == 1)
    stored_at_the_kill = flow.count()
    flow.open_gate()

    verdict = flow.finish()
    print(f"{guarantee}: killed with {stored_at_the_kill} stored; {verdict}")
    assert 0 < stored_at_the_kill <= MILLION // 2
    # Only what was in flight is at stake.
    assert len(verdict.repeated if guarantee == AT_LEAST_ONCE else verdict.lost) < MILLION // 5
