"""What every spout promises. A spout joins by extending `SpoutContract` with a `source` fixture.

`source(values)` puts the payloads into a new source, and returns a function that makes a spout for it.
Nothing here needs the source to end.
"""

import copy
from collections import Counter, defaultdict

import numpy as np
import pytest

from bolts import Filter
from local_cluster import LocalCluster
from tests.support.waiting import wait_until
from topology import BadRecord, Bolt, Config, Guarantee, TopologyBuilder, Unavailable

VALUES = [b"message %d" % number for number in range(300)]


def reading(spout, step, parallelism=1, **config):
    builder = TopologyBuilder("reading", Config(**config))
    builder.set_spout("source", spout, parallelism)
    builder.set_bolt("step", Filter(step)).shuffle_grouping("source")
    return builder.create_topology()


def run_to_end(spout, parallelism=1, reset=False, **config):
    """The tuples of a bounded spout."""
    seen = []
    topology = reading(spout, lambda t: seen.append(tuple(t)), parallelism, **config)
    result = LocalCluster().run(topology, timeout=60, reset=reset)
    assert result.drained
    return seen


def run_until(spout, done, parallelism=1, reset=False, **config):
    """The payloads that came until `done(payloads)` held and the run had drained."""
    seen = []
    with LocalCluster() as cluster:
        job = cluster.submit(
            reading(spout, lambda t: seen.append(t.value), parallelism, **config), reset=reset
        )
        wait_until(lambda: done(seen), lambda: f"more than {len(seen)} messages")
        job.kill()
    return seen


def stop_after(count, spout, parallelism=1, dry=False, **config):
    """Handles `count` messages, then meets an outage and is stopped with others in flight."""
    seen, stalled = [], []

    def step(tup):
        if len(seen) == count:
            stalled.append(tup)
            raise Unavailable("down", nothing_written=True)
        seen.append(tup[0])

    with LocalCluster() as cluster:
        job = cluster.submit(reading(spout, step, parallelism, max_pending=10, **config), dry=dry)
        wait_until(lambda: stalled and job.status().components["source"].counters.acked >= count, "the stall")
        job.kill(wait=0)
    return seen


def covering(values):
    return lambda seen: set(seen) >= set(values)


def altered(spout, **methods):
    spout = copy.copy(spout)
    spout.__class__ = type(type(spout).__name__, (type(spout),), methods)
    return spout


def places_of(spout, ids):
    if (places := spout.locate_many(ids)) is None:
        return list(map(spout.locate, ids))
    indexes = np.broadcast_to(places.indexes, len(ids))
    return [(places.lanes[index], int(number)) for index, number in zip(indexes, places.numbers, strict=True)]


def locating(spout, found):
    """Asks after each emit, as the engine does for state. `found` gets each task, payload and place."""

    def emit_columns(self, columns, ids, *rest, **options):
        type(spout).emit_columns(self, columns, ids, *rest, **options)
        places, backlogs = places_of(self, ids), self.backlogs()
        assert backlogs is None or {lane for lane, _ in places} <= backlogs.keys()
        found.extend((id(self), *pair) for pair in zip(columns[0], places, strict=True))

    return altered(spout, emit_columns=emit_columns)


def forgetful(spout):
    """As if it crashed before it had passed on a single ack."""
    return altered(spout, **dict.fromkeys(["ack", "ack_many", "finish"], lambda *_: None))


class Count(Bolt):
    outputs = ["value", "count"]

    def execute(self, tup):
        self.state[tup.value] = self.state.get(tup.value, 0) + 1
        self.emit([tup.value, self.state[tup.value]])


def counting(spout, counts, parallelism=1, **config):
    """Adds to `counts` each payload with each count that it reaches."""
    builder = TopologyBuilder("reading", Config(**config))
    builder.set_spout("source", spout, parallelism)
    builder.set_bolt("count", Count(), 2).fields_grouping("source", "value")
    builder.set_bolt("step", Filter(lambda t: counts.add(tuple(t)))).shuffle_grouping("count")
    return builder.create_topology()


def count_until(acks, spout, parallelism=1):
    counts = set()
    with LocalCluster() as cluster:
        job = cluster.submit(counting(spout, counts, parallelism))

        def has_enough():
            job.wait(0)  # Raises if it has broken.
            return job.status().components["source"].counters.acked >= acks

        wait_until(has_enough, lambda: f"{acks} acks, with {job.status().components}")
        job.kill()
    return counts


class SpoutContract:
    def test_one_task_emits_each_message_once_and_in_order(self, source):
        assert run_until(source(VALUES)(), covering(VALUES)) == VALUES

    @pytest.mark.parametrize("guarantee", Guarantee)
    def test_parallel_tasks_leave_no_gap_and_no_overlap(self, source, guarantee):
        seen = run_until(source(VALUES)(), covering(VALUES), 3, guarantee=guarantee)
        assert Counter(seen) == Counter(VALUES)

    def test_a_failed_message_alone_is_replayed(self, source):
        calls = []

        def step(tup):
            calls.append(tup.value)
            if tup.value == VALUES[7] and calls.count(tup.value) == 1:
                raise ValueError("once")

        with LocalCluster() as cluster:
            job = cluster.submit(reading(source(VALUES)(), step))
            wait_until(lambda: len(calls) > len(VALUES), "the replay")
            job.kill()
        assert Counter(calls) == Counter([*VALUES, VALUES[7]])

    def test_dead_letters_say_where_their_messages_were(self, source):
        def step(tup):
            if tup.value in VALUES[5:7]:
                raise BadRecord("refused")

        with LocalCluster() as cluster:
            job = cluster.submit(reading(source(VALUES)(), step))
            wait_until(lambda: len(job.dead_letters()) == 2, "two dead letters")
            positions = {letter.position for letter in job.dead_letters()}
        assert len(positions - {None}) == 2

    @pytest.mark.parametrize(("before", "after"), [(1, 1), (2, 2), (1, 3), (3, 2)])
    def test_a_stopped_run_resumes_with_what_was_unfinished(self, source, before, after):
        make = source(VALUES)
        first = stop_after(100, make(), before)
        second = run_until(make(), covering(set(VALUES) - set(first)), after)
        assert Counter(first + second) == Counter(VALUES)

    @pytest.mark.parametrize(("before", "after"), [(1, 1), (2, 3), (3, 1)])
    def test_at_most_once_repeats_nothing_and_loses_only_what_was_in_flight(self, source, before, after):
        make, config = source(VALUES), {"guarantee": Guarantee.AT_MOST_ONCE}
        first = stop_after(100, make(), before, **config)
        second = run_until(
            make(), lambda seen: len(first + seen) >= len(VALUES) - 10 * before, after, **config
        )
        assert max(Counter(first + second).values()) == 1

    def test_a_dry_run_takes_nothing(self, source):
        make = source(VALUES)
        stop_after(100, make(), dry=True)
        assert run_until(make(), covering(VALUES)) == VALUES

    def test_each_message_has_a_place_of_its_own_and_a_lane_rises_within_one_task(self, source):
        found, lanes = [], defaultdict(list)
        run_until(locating(source(VALUES)(), found), covering(VALUES), 3)
        assert len({place for *_, place in found} - {None}) == len(VALUES)
        for task, _, place in found:
            if not isinstance(place, str):
                lanes[place[0]].append((task, place[1]))
        for read in lanes.values():
            assert read == sorted(read) and read[0][0] == read[-1][0]

    @pytest.mark.parametrize(("before", "after"), [(1, 3), (3, 2)])
    def test_a_message_that_comes_again_has_the_same_place(self, source, before, after):
        make, found = source(VALUES), []
        first = stop_after(100, locating(make(), found), before)
        run_until(locating(make(), found), covering(set(VALUES) - set(first)), after)
        places = {(value, place) for _, value, place in found}
        assert len(found) > len(places) == len({place for _, place in places}) == len(VALUES)

    @pytest.mark.parametrize(("before", "after"), [(1, 1), (2, 3), (3, 1)])
    def test_state_counts_each_message_once_although_a_crash_lost_every_ack(self, source, before, after):
        make = source(VALUES)
        first = count_until(len(VALUES), forgetful(make()), before)
        second = count_until(len(VALUES), make(), after)
        assert first | second == {(value, 1) for value in VALUES}


class BoundedSpoutContract(SpoutContract):
    """For sources that end, and whose positions are kept in the topology's own store."""

    def test_an_empty_source_ends_the_run(self, source):
        assert run_to_end(source([])(), 2) == []

    def test_more_tasks_than_messages_still_end_the_run(self, source):
        assert sorted(row[0] for row in run_to_end(source(VALUES[:2])(), 5)) == VALUES[:2]

    def test_a_drained_run_leaves_the_next_to_start_afresh(self, source):
        make = source(VALUES)
        assert run_to_end(make()) == run_to_end(make()) != []

    def test_a_reset_forgets_the_position(self, source):
        make = source(VALUES)
        stop_after(100, make())
        assert [row[0] for row in run_to_end(make(), reset=True)] == VALUES

    def test_positions_add_up_over_runs_of_different_parallelism(self, source):
        make = source(VALUES)
        seen = [value for tasks in (2, 3, 2, 1) for value in stop_after(50, make(), tasks)]
        assert Counter(seen + [row[0] for row in run_to_end(make(), 4)]) == Counter(VALUES)
