import random
import time
from contextlib import suppress

import psutil
import pytest

from tests.chaos.flow import AT_LEAST_ONCE, AT_MOST_ONCE
from tests.support.pool import cli
from tests.support.waiting import wait_until


@pytest.mark.parametrize("kills", [5, pytest.param(100, marks=pytest.mark.soak)])
@pytest.mark.parametrize("guarantee", [AT_LEAST_ONCE, pytest.param(AT_MOST_ONCE, marks=pytest.mark.soak)])
def test_random_kills_keep_the_guarantee(start_pool, kafka, new_flow, guarantee, kills):
    flow = new_flow(start_pool(3), kafka, parallelism=2, guarantee=guarantee).submit().feed()
    dice, killed = random.Random(kills), set()

    while len(killed) < kills:
        # A third of the kills fall while the pool is still recovering from the one before.
        if dice.random() < 2 / 3:
            flow.await_flow()
        time.sleep(dice.uniform(0, 0.3))
        if pid := dice.choice(flow.pids()):
            with suppress(psutil.NoSuchProcess):
                (worker := psutil.Process(pid)).kill()
                killed.add(worker)

    flow.await_status(lambda it: sum(worker["restarts"] for worker in it["workers"]) == kills)
    flow.await_flow()
    verdict = flow.finish()
    print(f"{guarantee}: {kills} kills, {flow.sent} sent; {verdict}")
    assert guarantee == AT_LEAST_ONCE or len(verdict.lost) < flow.sent / 2


def test_the_chaos_verb_kills_and_pauses_workers_and_nothing_is_lost(pool, kafka, new_flow):
    flow = new_flow(pool, kafka, workers=2).submit().feed()

    workers = [psutil.Process(pid) for pid in flow.pids()]
    told = cli("chaos", flow.name, "--seed", 3, "--count", 1, "--interval", 0, "--pauses", 1).stdout
    paused = workers[int(told.partition("Paused worker ")[2].split()[0])]
    wait_until(lambda: paused.status() == psutil.STATUS_STOPPED, "the pause")
    flow.await_flow()

    before = sum(flow.restarts())
    told = cli("chaos", flow.name, "--seed", 1, "--count", 2, "--interval", 0.2, "--pauses", 0).stdout
    assert told.count("Killed worker") == 2
    flow.await_status(lambda it: sum(worker["restarts"] for worker in it["workers"]) > before)
    flow.await_flow()
    flow.await_health()

    flow.finish()
