"""What every sink promises. A sink joins by extending `SinkContract` with a `destination` fixture."""

import logging
from collections import Counter
from contextlib import contextmanager
from queue import SimpleQueue

import pytest

from bolts import Filter
from local_cluster import LocalCluster
from spouts import IterableSpout
from tests.support.waiting import wait_until
from topology import Config, Guarantee, Spout, TopologyBuilder, TopologyFailed

FIELDS = ["id", "text"]
TEXTS = ["", None, "null", "'", '"', "a|b,c;d\t", "\\", "\\N", "a\r\nb\n", "é🙂\u2028", "{id} ${HOME} %s"]
NOT_TEXT = b"caf\xe9"


class Destination:
    """The far side of a sink: a new table, topic, queue or file for rows of an integer id and a text."""

    secret = None
    """A password or token that `sink` or `misconfigured_sink` uses."""

    def sink(self):
        raise NotImplementedError

    def misconfigured_sink(self):
        """A sink with a wrong setting, and a pattern for the message that stops it."""
        raise NotImplementedError

    def received(self):
        """Every (id, text) that has arrived so far, repeats included."""
        raise NotImplementedError

    def outage(self):
        """A context manager, within which the sink cannot write and soon knows it."""
        raise NotImplementedError

    def withholding(self, lose):
        """A context manager that holds confirmations back, and gives a function to ask if it has any.

        At its end they are delivered, or with `lose` the connection breaks instead.
        """
        raise NotImplementedError


class Fed(Spout):
    outputs = FIELDS

    def __init__(self, take):
        self._take = take

    def next_tuple(self):
        for row in self._take():
            self.emit(row, id=row[0])


class Live:
    """A running job that is fed by the test."""

    def __init__(self, cluster, sink, **config):
        self._runs = runs = SimpleQueue()
        self.forwarded = []
        spout = Fed(lambda: [] if runs.empty() else runs.get())
        self.job = cluster.submit(storing(spout, sink, self.forwarded, **config))

    def feed(self, rows):
        self._runs.put(rows)

    def status(self, component):
        self.job.wait(0)  # Raises if it has broken.
        return self.job.status().components[component]

    def await_done(self, count):
        """Until so many are acked or dead letters."""

        def is_done():
            self.job.wait(0)  # Raises if it has broken.
            return len(self.forwarded) + len(self.job.dead_letters()) >= count

        wait_until(is_done, self._state)

    def await_outage(self):
        wait_until(lambda: self.status("sink").outage, self._state)

    def _state(self):
        return f"more than {len(self.forwarded)} rows, with {self.status('sink')}"


@contextmanager
def live(sink, first=1, **config):
    """Gives a job whose sink has delivered the `first` rows, and so is connected."""
    with LocalCluster() as cluster:
        running = Live(cluster, sink, **config)
        running.feed(rows(0, first))
        running.await_done(first)
        wait_until(lambda: running.status("rows").counters.acked == first, "the first acks")
        yield running


def storing(spout, sink, forwarded, parallelism=1, **config):
    builder = TopologyBuilder("storing", Config(**config))
    builder.set_spout("rows", spout)
    builder.set_bolt("sink", sink, parallelism).shuffle_grouping("rows")
    builder.set_bolt("after", Filter(lambda t: forwarded.append(tuple(t)))).shuffle_grouping("sink")
    return builder.create_topology()


def store(sink, given, parallelism=1, dry=False):
    """Runs to the end. Returns the dead letters, and the rows that the sink passed on."""
    forwarded = []
    topology = storing(IterableSpout(given, FIELDS), sink, forwarded, parallelism)
    result = LocalCluster().run(topology, timeout=60, dry=dry)
    assert result.drained
    return result.dead_letters, forwarded


def rows(start, stop):
    return [(n, f"text {n}") for n in range(start, stop)]


def arrived(destination, expected):
    """What has been received, as soon as that includes all of `expected`."""

    def counts():
        found = Counter(map(tuple, destination.received()))
        return found if found.keys() >= set(expected) else None

    return wait_until(counts, lambda: f"{len(expected)} rows, having {len(destination.received())}")


class SinkContract:
    def test_all_arrive_unchanged_and_are_passed_on(self, destination):
        given = [*enumerate(TEXTS), *rows(len(TEXTS), 300)]
        letters, forwarded = store(destination.sink(), given)
        assert (letters, forwarded) == ([], given)
        assert arrived(destination, given) == Counter(given)

    def test_parallel_tasks_write_each_row_once(self, destination):
        store(destination.sink(), rows(0, 300), parallelism=3)
        assert arrived(destination, rows(0, 300)) == Counter(rows(0, 300))

    def test_one_bad_row_harms_no_other(self, destination):
        good = [*rows(0, 10), *rows(11, 20)]
        (letter,), forwarded = store(destination.sink(), [*good[:10], (10, NOT_TEXT), *good[10:]])
        assert letter.values == {"id": 10, "text": NOT_TEXT}
        assert "'text'" in letter.reason and "UTF-8" in letter.reason
        assert forwarded == good
        assert arrived(destination, good) == Counter(good)

    def test_nothing_is_acked_before_it_is_confirmed(self, destination):
        with live(destination.sink()) as running:
            with destination.withholding(lose=False) as is_holding:
                running.feed(rows(1, 20))
                wait_until(is_holding, "a confirmation to hold back")
                assert running.status("sink").counters.acked == 1
                assert (running.status("rows").counters.acked, running.forwarded) == (1, rows(0, 1))
            running.await_done(20)
            assert running.forwarded == rows(0, 20)

    def test_a_lost_confirmation_loses_no_row(self, destination):
        with live(destination.sink(), max_attempts=1) as running:
            with destination.withholding(lose=True) as is_holding:
                running.feed(rows(1, 20))
                wait_until(is_holding, "a confirmation to lose")
            running.await_done(20)
            assert running.forwarded == rows(0, 20)
        assert set(arrived(destination, rows(0, 20))) == set(rows(0, 20))

    def test_an_outage_waits_and_loses_nothing(self, destination):
        with live(destination.sink(), max_attempts=1) as running:
            with destination.outage():
                running.feed(rows(1, 50))
                running.await_outage()
                assert not running.job.status().healthy
                assert running.status("rows").counters.acked == 1
            running.await_done(50)
            assert running.forwarded == rows(0, 50)
            wait_until(lambda: running.job.status().healthy, "the status to recover")
        assert set(arrived(destination, rows(0, 50))) == set(rows(0, 50))

    def test_at_most_once_repeats_nothing(self, destination):
        with live(destination.sink(), guarantee=Guarantee.AT_MOST_ONCE) as running:
            with destination.withholding(lose=True) as is_holding:
                running.feed(rows(1, 20))
                wait_until(is_holding, "a confirmation to lose")
            running.await_done(20)
            running.feed(rows(20, 21))
            running.await_done(21)
            doubtful = [tuple(letter.values.values()) for letter in running.job.dead_letters()]
        assert sorted(running.forwarded + doubtful) == rows(0, 21)
        assert set(arrived(destination, [*running.forwarded, *rows(20, 21)]).values()) == {1}

    def test_a_dry_run_prints_and_writes_nothing(self, destination, capsys):
        _, forwarded = store(destination.sink(), rows(0, 3), dry=True)
        printed = capsys.readouterr().out
        assert forwarded == rows(0, 3) and all(text in printed for _, text in forwarded)
        store(destination.sink(), rows(3, 4))
        assert arrived(destination, rows(3, 4)) == Counter(rows(3, 4))

    def test_a_wrong_setting_stops_with_a_message(self, destination):
        sink, message = destination.misconfigured_sink()
        forwarded = []
        with pytest.raises(TopologyFailed, match=message):
            LocalCluster().run(storing(IterableSpout(rows(0, 3), FIELDS), sink, forwarded), timeout=60)
        assert forwarded == []

    def test_no_secret_is_shown(self, destination, capfd, caplog):
        caplog.set_level(logging.DEBUG, "topology")
        sink, (wrong, _) = destination.sink(), destination.misconfigured_sink()
        store(sink, rows(0, 1), dry=True)
        with pytest.raises(TopologyFailed) as stop:
            store(wrong, rows(0, 1))
        with live(sink, debug=True) as running:
            with destination.outage():
                running.feed([(1, "text"), (2, NOT_TEXT)])
                running.await_outage()
                status = running.job.status()
            running.await_done(3)
            said = [sink, wrong, stop.value, stop.value.__cause__, status, running.job.dead_letters()]
        output = f"{said} {capfd.readouterr()} {caplog.text}"
        assert "outage" in output
        assert not destination.secret or destination.secret not in output
