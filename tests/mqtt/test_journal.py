"""The journal on both kinds of store, and the logic that needs no broker."""

from itertools import product
from random import Random

import pytest
from paho.mqtt.client import topic_matches_sub

from spouts.mqtt.backlog import Backlog
from tests.store.conftest import connect, database, url  # noqa: F401
from topology.connect.mqtt import packets, topics
from topology.store import jobs, resuming
from topology.store.journal import StoredJournal
from topology.store.scope import Fenced, Scope


@pytest.fixture
def scope(database):  # noqa: F811
    return Scope(database, "job")


def test_whatever_was_not_committed_as_finished_comes_back_in_order(scope, monkeypatch):
    monkeypatch.setattr("spouts.mqtt.backlog._MEMORY_BYTES", 200)
    dice, journal = Random(0), StoredJournal(scope, "spout")
    added, unfinished = 0, set()
    for _ in range(12):
        backlog, expected, taken = Backlog(journal, 3, 1 << 20), sorted(unfinished), []
        assert backlog.messages == len(unfinished)
        for _ in range(10):
            new = range(added, added := added + dice.randint(1, 20))
            backlog.add([[number] for number in new])
            expected += new
            unfinished.update(new)
            numbers, rows = backlog.take(dice.randint(1, 40))
            assert numbers == [number for (number,) in rows] == expected[: len(numbers)] != []
            del expected[: len(numbers)]
            dice.shuffle(taken := taken + numbers)
            backlog.finish(finished := [taken.pop() for _ in range(dice.randint(0, len(taken)))])
            backlog.commit()
            unfinished.difference_update(finished)
            assert journal.extent(3) == (added, len(unfinished), backlog.size)
        backlog.finish(taken)  # Never committed.


def test_numbers_are_not_used_again_after_the_lane_was_empty(scope):
    journal = StoredJournal(scope, "spout")
    journal.append(0, range(5), b"body")
    journal.finish(0, {0: []}, 5)
    journal.save_note(0, "noted")
    assert (journal.extent(0), journal.extent(1), journal.notes()) == ((5, 0, 0), (0, 0, 0), {0: "noted"})


def test_the_latest_messages_show_where_pages_are_gone(scope):
    backlog = Backlog(StoredJournal(scope, "spout"), 0, 1 << 20)
    for number in range(5):
        backlog.add([[number]])
    backlog.take(5)
    backlog.finish([2, 4])
    backlog.commit()
    assert list(backlog.latest(4)) == [[1], None, [3], None]


def test_a_reset_and_a_rollback_leave_the_journal_alone(scope):
    journal = StoredJournal(scope, "spout")
    identity = journal.identity()
    with scope.writing() as sql:
        jobs.set_aside(sql, "job")
    journal.append(0, range(2), b"body")
    with scope.writing() as sql:
        jobs.forget(sql, "job")
        jobs.restore(sql, "job")
    assert journal.read(0, range(2), 1) == [(0, range(2), b"body")]
    assert identity == journal.identity() != StoredJournal(scope, "other").identity()
    assert resuming.stranded_notices(scope, ["spout"]) == []
    assert "2 unfinished messages in the journal of 'spout'" in resuming.stranded_notices(scope, ["other"])[0]


def test_a_replaced_worker_cannot_write(scope):
    journal = StoredJournal(Scope(scope.database, "job", life=1), "spout")
    with scope.writing() as sql:
        jobs.set_lives(sql, "job", [2])
    for write, arguments in [
        (journal.append, [range(1), b""]),
        (journal.finish, [{}, 1]),
        (journal.save_note, [""]),
    ]:
        with pytest.raises(Fenced):
            write(0, *arguments)


def paths(*levels):
    return {"/".join(path) for depth in (1, 2, 3) for path in product(levels, repeat=depth)} - {""}


def test_filters_match_as_paho_says():
    filters = [it for it in paths("a", "", "$s", "+", "#") if not topics.fault_in_filter(it)]
    for filter, topic in product(filters, paths("a", "b", "", "$s")):
        assert topics.matches(filter, topic) == topic_matches_sub(filter, topic), (filter, topic)


def test_filters_overlap_when_a_topic_matches_both():
    filters = [it for it in paths("a", "b", "+", "#") if not topics.fault_in_filter(it)]
    matched = {it: {topic for topic in paths("a", "b") if topic_matches_sub(it, topic)} for it in filters}
    for filter, other in product(filters, repeat=2):
        assert topics.may_overlap(filter, other) == bool(matched[filter] & matched[other]), (filter, other)


@pytest.mark.parametrize("is_v5", [True, False])
def test_packets_may_be_cut_anywhere(is_v5):
    payloads = [b"", b"x" * 120, b"\x30" * 300]
    data = b"\xd0\x00".join(packets.publish(n + 255, b"t", it, False, is_v5) for n, it in enumerate(payloads))
    for cut in range(len(data)):
        head = packets.split(data[:cut], is_v5)
        tail = packets.split(data[head.used :], is_v5)
        assert head.deliveries + tail.deliveries == [
            (it, b"t", 2, b"", n + 255) for n, it in enumerate(payloads)
        ]
        assert head.pongs + tail.pongs == 2
