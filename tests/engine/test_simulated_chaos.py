"""The real engine, with lost, late, repeated and stale frames, crashes and outages. A seed is a whole run."""

import pytest

from tests.support.simulated_chaos import Run, Sink
from topology import Bolt


@pytest.mark.parametrize("seed", range(100))
def test_nothing_is_lost_at_least_once_and_nothing_repeated_at_most_once(seed):
    assert Run(seed).play().sim.drained


@pytest.mark.soak
@pytest.mark.parametrize("first_seed", range(0, 10_000, 100))
def test_ten_thousand_seeds(first_seed):
    for seed in range(first_seed, first_seed + 100):
        print("seed", seed)
        assert Run(seed).play().sim.drained


def test_a_seed_gives_the_same_run_each_time():
    for seed in range(5):
        first, second = Run(seed).play(), Run(seed).play()
        assert (first.outside.rows, first.outside.acked) == (second.outside.rows, second.outside.acked)
        assert first.sim.now == second.sim.now


def test_the_checker_catches_a_planted_early_ack():
    class AcksBeforeWriting(Bolt):
        tick_seconds = 0.1

        def __init__(self, outside, batch_size):
            self.outside, self.buffer = outside, []

        def execute(self, tup):
            self.buffer.append((tup.n, tup.path))

        def tick(self):
            self.outside.rows += self.buffer
            self.buffer = []

    seed = next(seed for seed in range(10) if not Run(seed, Sink).at_most_once)
    with pytest.raises(AssertionError, match="acked early"):
        Run(seed, AcksBeforeWriting).play()
