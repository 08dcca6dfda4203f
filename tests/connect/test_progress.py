import tracemalloc

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from topology.connect.progress import Progress


def offsets(*values):
    return np.array(values, np.int64)


def after_emitting(*values, start=0):
    progress = Progress(start)
    progress.emitted(offsets(*values), values[-1] + 1)
    return progress


def test_it_stays_at_the_start_until_something_is_read():
    assert Progress(7).position == 7


def test_the_position_is_the_next_offset_to_read():
    progress = after_emitting(0, 1, 2)
    progress.finished(offsets(0, 1, 2))
    assert progress.position == 3


def test_an_unfinished_offset_holds_back_all_later_ones():
    progress = after_emitting(0, 1, 2, 3)
    progress.finished(offsets(3, 0, 2))
    assert progress.position == 1
    progress.finished([1])
    assert progress.position == 4


def test_offsets_that_were_never_emitted_hold_nothing_back():
    progress = after_emitting(5, 6, 9)
    assert progress.position == 5
    progress.finished(offsets(5, 6))
    assert progress.position == 9


def test_a_gap_at_the_end_is_passed_only_when_all_before_it_is_finished():
    progress = after_emitting(0)
    progress.emitted(offsets(), 10)
    assert progress.position == 0
    progress.finished(offsets(0))
    assert progress.position == 10


def test_repeated_and_unknown_offsets_finish_nothing_else():
    progress = after_emitting(2, 4, 6)
    progress.finished(offsets(2, 2, 2, -1, 3, 5, 99))
    progress.finished(offsets())
    assert progress.position == 4


def test_one_stuck_offset_does_not_keep_what_finished_after_it():
    progress = after_emitting(0)
    tracemalloc.start()
    for first in range(1, 1_000_000, 1000):
        progress.emitted(np.arange(first, first + 1000), first + 1000)
        progress.finished(np.arange(first, first + 1000))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert progress.position == 0
    assert kept < 100_000


emits = st.tuples(st.just("emit"), st.lists(st.integers(1, 3), max_size=6))
finishes = st.tuples(st.just("finish"), st.lists(st.integers(-2, 40), max_size=20))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(emits | finishes, max_size=20))
def test_it_agrees_with_a_set_of_unfinished_offsets(steps):
    progress, unfinished, next_offset = Progress(0), set(), 0
    for kind, numbers in steps:
        if kind == "emit":
            batch = next_offset - 1 + np.cumsum(numbers, dtype=np.int64)
            next_offset += sum(numbers) + len(numbers) % 2
            progress.emitted(batch, next_offset)
            unfinished.update(batch.tolist())
        else:
            progress.finished(numbers)
            unfinished.difference_update(numbers)
        assert progress.position == min(unfinished, default=next_offset)
