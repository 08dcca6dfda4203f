import itertools
import os
import subprocess
import sys
import threading
from collections import deque, namedtuple

import numpy as np
import pytest

from local_cluster import LocalCluster
from spouts import IterableSpout
from spouts.checksums import extended
from tests.spouts.contract import (
    VALUES,
    BoundedSpoutContract,
    count_until,
    forgetful,
    reading,
    run_to_end,
    run_until,
    stop_after,
)
from tests.support.waiting import wait_until
from topology import GraphError, Guarantee, TopologyFailed, Unavailable


class TestList(BoundedSpoutContract):
    @pytest.fixture
    def source(self):
        return lambda values: lambda: IterableSpout(values)


class TestGenerator(BoundedSpoutContract):
    @pytest.fixture
    def source(self):
        return lambda values: lambda: IterableSpout(value for value in values)


@pytest.mark.parametrize(
    "rows", [range(3), (0, 1, 2), deque([0, 1, 2]), lambda: range(3), [[0], (1,), {"value": 2}], [0, [1], 2]]
)
def test_one_field_takes_bare_values_from_any_iterable(rows):
    spout = IterableSpout(rows)
    assert sorted(run_to_end(spout, 2)) == run_to_end(spout) == [(0,), (1,), (2,)]


@pytest.mark.parametrize(
    "row", [["a", 1], ("a", 1), {"n": 1, "name": "a"}, namedtuple("Row", "name n")("a", 1)], ids=repr
)
def test_a_row_is_a_sequence_or_a_dict(row):
    assert run_to_end(IterableSpout([row, row], outputs=["name", "n"])) == [("a", 1)] * 2


def test_text_is_one_value_and_a_wrapped_list_is_too():
    assert run_to_end(IterableSpout(["ab", b"ab", None, [[1, 2]]])) == [("ab",), (b"ab",), (None,), ([1, 2],)]


def test_a_long_range_is_shared_across_its_chunks():
    assert sorted(run_to_end(IterableSpout(range(20_000)), 3)) == [(number,) for number in range(20_000)]


def test_a_generator_may_reuse_its_row():
    def rows():
        row = {}
        for row["value"] in range(100):
            yield row

    assert run_to_end(IterableSpout(rows)) == [(number,) for number in range(100)]


@pytest.mark.parametrize("row", [lambda it: [it], lambda it: (it,), lambda it: {"value": it}])
def test_a_generator_may_change_a_value_that_it_has_yielded(row):
    def rows():
        reading = {}
        for reading["n"] in range(100):
            yield row(reading)

    assert run_to_end(IterableSpout(rows)) == [({"n": number},) for number in range(100)]


def test_a_generator_may_fill_the_same_array_again():
    def rows():
        buffer = np.zeros(1, int)
        for buffer[0] in range(100):
            yield buffer

    assert run_to_end(IterableSpout(rows)) == [(number,) for number in range(100)]


@pytest.mark.parametrize(
    "wrong", ["ab", 7, ["a"], ("a", 1, 2), {"name": "a", "N": 1}, {"name": "a", "n": 1, "x": 2}]
)
@pytest.mark.parametrize("walk", [list, iter])
def test_a_row_of_the_wrong_shape_stops_the_run(walk, wrong):
    with pytest.raises(TopologyFailed, match=r"row 2 is .*does not fit the fields \['name', 'n'\]"):
        run_to_end(IterableSpout(walk([{"name": "a", "n": 1}, wrong]), outputs=["name", "n"]))


def test_forgotten_outputs_are_named_as_the_slip():
    with pytest.raises(TopologyFailed, match="outputs="):
        run_to_end(IterableSpout([("a", 1)]))


def test_a_value_that_cannot_be_sent_stops_the_run():
    with pytest.raises(TopologyFailed, match="cannot be sent"):
        run_to_end(IterableSpout([object()]))


@pytest.mark.parametrize("error", [ValueError, Unavailable])
def test_a_generator_that_raises_is_not_taken_to_have_ended(error):
    def rows():
        yield 1
        raise error("broken")

    with pytest.raises(TopologyFailed, match="broken"):
        run_to_end(IterableSpout(rows))


def test_a_function_that_returns_no_rows_stops_the_run():
    with pytest.raises(TopologyFailed, match="returned None"):
        run_to_end(IterableSpout(lambda: None))


def test_a_used_generator_is_not_taken_for_an_empty_one():
    spout = IterableSpout(number for number in range(3))
    assert len(run_to_end(spout)) == 3
    with pytest.raises(TopologyFailed, match="a function that returns"):
        run_to_end(spout)


def test_a_blocked_generator_holds_up_neither_its_rows_nor_their_acks_nor_a_stop():
    release = threading.Event()

    def rows():
        yield from range(3)
        release.wait()

    with LocalCluster() as cluster:
        job = cluster.submit(reading(IterableSpout(rows), bool))
        wait_until(lambda: job.status().components["source"].counters.acked == 3, "three acks")
        job.kill()
    release.set()


def test_an_endless_generator_is_read_only_as_fast_as_it_is_wanted_and_resumes():
    numbers = itertools.count()
    assert stop_after(100, IterableSpout(numbers)) == list(range(100))
    assert next(numbers) < 200
    assert run_until(IterableSpout(itertools.count), lambda seen: len(seen) >= 3)[:3] == [100, 101, 102]


def test_rows_that_begin_otherwise_are_a_new_source():
    stop_after(100, IterableSpout(VALUES))
    assert run_to_end(IterableSpout(range(150))) == [(number,) for number in range(150)]


@pytest.mark.parametrize(
    "changed", [VALUES[:50] + VALUES[51:], [*VALUES[:50], b"new", *VALUES[50:]], VALUES[:50]]
)
def test_rows_that_have_shifted_are_not_resumed(changed):
    stop_after(100, IterableSpout(VALUES))
    with pytest.raises(TopologyFailed, match="--reset"):
        run_to_end(IterableSpout(changed))


@pytest.mark.parametrize("walk", [list, iter])
def test_a_change_between_the_first_row_and_the_last_is_not_skipped(walk):
    stop_after(100, IterableSpout(walk(VALUES), live=False))
    with pytest.raises(TopologyFailed, match=r"not what they were.*--reset"):
        run_to_end(IterableSpout(walk([*VALUES[:50], b"other", *VALUES[51:]]), live=False))


DAY = ["closed", "open", "open", "closed"]


@pytest.fixture
def door():
    """Makes a spout that gives some readings, and then waits for more."""
    release = threading.Event()

    def rows(readings):
        yield from readings
        release.wait()

    yield lambda readings, **options: IterableSpout(lambda: rows(readings), **options)
    release.set()


@pytest.mark.parametrize(
    "next_day", [["closed", "ALARM", "open", "closed", "open"], DAY, ["closed", "ALARM"]]
)
def test_no_live_reading_is_skipped_after_a_restart(door, next_day):
    for day in (DAY, next_day, next_day):
        assert run_until(door(day), lambda seen, day=day: len(seen) == len(day)) == day


def test_state_counts_live_readings_that_equal_the_last_runs(door):
    count_until(1, door(["open"]))
    assert count_until(1, door(["open"], live=True)) == {("open", 2)}
    assert count_until(1, door(["open"], live=True)) == {("open", 3)}


def test_state_counts_live_readings_that_only_begin_like_the_last_runs(door):
    count_until(4, door(DAY))
    assert ("closed", 3) in count_until(2, door(["closed", "ALARM"]))


def test_state_takes_equal_rows_for_a_replay_and_says_so(door, caplog):
    count_until(2, forgetful(door(["to", "be"])))
    assert count_until(1, door(["to", "be", "or"])) == {("or", 1)}
    assert "finished ones are skipped. Give IterableSpout live=True" in caplog.text


def test_at_most_once_takes_equal_rows_for_a_replay(door):
    run_until(door(DAY), lambda seen: len(seen) == len(DAY), guarantee=Guarantee.AT_MOST_ONCE)
    assert run_until(door([*DAY, "ALARM"]), bool, guarantee=Guarantee.AT_MOST_ONCE) == ["ALARM"]


@pytest.mark.parametrize("changed", [VALUES[:50], [*VALUES[:50], b"other", *VALUES[51:]]])
def test_a_generator_that_gives_other_rows_is_a_new_source(changed):
    stop_after(100, IterableSpout(iter(VALUES)))
    assert run_to_end(IterableSpout(iter(changed))) == [(value,) for value in changed]


def test_a_generator_that_changes_past_the_rows_that_are_held_stops_the_run():
    stop_after(9000, IterableSpout(itertools.count))
    with pytest.raises(TopologyFailed, match=r"not what they were.*--reset"):
        run_to_end(IterableSpout(iter([*range(8500), *range(8500)])))


def test_a_drain_takes_the_live_readings_that_were_read_ahead():
    seen, busy, read, release, end = [], *(threading.Event() for _ in range(4))

    def rows():
        yield from range(5)
        busy.wait()
        yield from range(5, 8)
        read.set()
        end.wait()

    class HeldBack(IterableSpout):
        def next_tuple(self):
            if not busy.is_set() or release.is_set():
                super().next_tuple()

        def deactivate(self):
            release.set()
            super().deactivate()

    with LocalCluster() as cluster:
        job = cluster.submit(reading(HeldBack(rows), lambda t: seen.append(t.value)))
        wait_until(lambda: job.status().components["source"].counters.emitted == 5, "five rows")
        busy.set()
        assert read.wait(60)
    end.set()
    assert seen == list(range(8))


def test_a_checksum_depends_on_every_value_and_not_on_the_chunks():
    values = [*range(300), 2**70, "\ud800", {1: None, "a": deque([1])}, {None, "a"}, b"x", 1.5]
    whole = extended([0], [values], len(values))
    for at in range(len(values)):
        assert extended(extended([0], [values], at), [values[at:]], len(values)) == whole
        assert extended([0], [[*values[:at], "other", *values[at + 1 :]]], len(values)) != whole


def test_a_checksum_is_the_same_in_every_process():
    code = (
        "from spouts.checksums import extended; words = set('abcdefgh');"
        "print(extended([0], [[words, dict.fromkeys(words), [{None, *words}]]], 3))"
    )
    printed = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(printed) == 1


async def awaited_rows():
    yield 1


@pytest.mark.parametrize(
    ("arguments", "slip"),
    [
        (["rows.csv"], "FileSpout"),
        ([{"a": 1}], "only its keys"),
        ([{1, 2}], "sorted"),
        ([awaited_rows], "await"),
        ([5], "an iterable"),
        ([[1], "value"], r"\['value'\]"),
        ([[1], []], "List its fields"),
    ],
)
def test_wrong_arguments_are_refused_at_once(arguments, slip):
    with pytest.raises(GraphError, match=slip):
        IterableSpout(*arguments)
