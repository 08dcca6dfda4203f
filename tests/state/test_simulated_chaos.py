import pytest

from tests.support.stateful_chaos import StatefulRun
from topology.engine.seen import Seen

SEEDS = 100


@pytest.mark.parametrize("seed", range(50))
def test_each_tuple_changes_state_and_rows_once_whatever_fails(seed):
    StatefulRun(seed).play()


@pytest.mark.soak
@pytest.mark.parametrize("hundred", range(50))
def test_thousands_of_seeds(hundred):
    for seed in range(hundred * SEEDS, (hundred + 1) * SEEDS):
        StatefulRun(seed).play()


def test_the_judge_notices_an_engine_that_knows_no_replay(monkeypatch):
    monkeypatch.setattr(Seen, "add", lambda self, identities: None)

    with pytest.raises(AssertionError, match=r"repeated Counter\(\{"):
        for seed in range(SEEDS):
            StatefulRun(seed).play()
