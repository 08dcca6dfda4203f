"""What the store does alike on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from msgspec.structs import replace

from topology.api.errors import BadSetting, Unavailable
from topology.api.reports import DeadLetter
from topology.store import dead_letters, jobs, records, resuming
from topology.store.dead_letters import DeadLetters
from topology.store.positions import StoredPositions
from topology.store.schema import VERSION, migrate, require_known_format
from topology.store.scope import Fenced, Scope

AWKWARD = 'it\'s 100% "odd"?; -- \\ é'


def letter(id, source="spout", **values):
    return DeadLetter(
        id=str(id),
        component="bolt",
        task_index=0,
        source=source,
        stream="default",
        values=values,
        reason="no",
    )


def ids(letters):
    return [each.id for each in letters]


def positions(database, topology="job", component="spout", life=None):
    return StoredPositions(Scope(database, topology, life), component)


@pytest.fixture
def letters(database):
    return DeadLetters(Scope(database, "job"))


def test_positions_are_merged_and_outlast_the_connection(database, url, connect):
    positions(database).save({"a": 1, AWKWARD: {"offset": 1 << 70, "name": f"{AWKWARD}\0"}})
    positions(database).save({"a": [2, None]})
    database.close()

    again = connect(url)
    assert positions(again).load() == {"a": [2, None], AWKWARD: {"offset": 1 << 70, "name": f"{AWKWARD}\0"}}
    assert positions(again, topology="other").load() == positions(again, component="other").load() == {}


def test_a_key_that_a_database_cannot_hold_is_a_wrong_setting_and_not_an_outage(database):
    with pytest.raises(BadSetting, match="NUL"):
        positions(database).save({"fine": 1, "a\0b": 2})

    assert positions(database).load() == {}


def test_positions_are_set_aside_restored_and_forgotten(database):
    positions(database).save({"a": 1})
    with database.transaction() as sql:
        jobs.set_aside(sql, "job")
    positions(database).save({"a": 2, "b": 3})

    with database.transaction() as sql:
        jobs.restore(sql, "job")
    assert positions(database).load() == {"a": 1}
    (notice,) = resuming.start_notices(Scope(database, "job"), {"components": []}, {"spout": 1}, reset=False)
    assert "resumes where 'spout' stopped" in notice
    with pytest.raises(BadSetting, match="'spout', which this graph no longer has"):
        resuming.start_notices(Scope(database, "job"), {"components": []}, {"renamed": 1}, reset=False)

    with database.transaction() as sql:
        jobs.forget(sql, "job")
    assert positions(database).load() == {}


def test_a_transaction_that_raises_leaves_nothing(database):
    with pytest.raises(KeyError), database.transaction() as sql:
        records.put(sql, "kind", "name", b"body")
        raise KeyError

    with database.transaction(writes=False) as sql:
        assert records.names(sql, "kind") == []


def test_records_hold_any_bytes(database):
    with database.transaction() as sql:
        for name, body in [("a", b"old"), ("a", bytes(range(256))), (AWKWARD, b""), ("gone", b"x")]:
            records.put(sql, "kind", name, body)
        records.delete(sql, "kind", "gone")

    with database.transaction(writes=False) as sql:
        found = records.bodies(sql, "kind")
        assert found == {"a": bytes(range(256)), AWKWARD: b""}
        assert records.get(sql, "other", "a") is None


def test_a_dead_letter_keeps_its_values_and_their_types(letters):
    sent = letter(1, raw=b"\xff\0", pair=(1, 2), price=Decimal("1.10"), at=datetime(2020, 1, 2, tzinfo=UTC))

    letters.add([sent])

    (found,) = letters.read()
    assert found.time > 0 and replace(found, time=0.0) == sent


def test_dead_letters_are_read_in_order_and_stored_once(letters, database):
    letters.add([letter(n) for n in range(1200)])
    so_far = letters.last_number()
    letters.add([letter(5, again=True), letter("new")])

    assert letters.count() == 1201
    assert ids(letters.read(skip=4, limit=2)) == ["4", "6"]
    assert ids(letters.read(after=so_far)) == ["5", "new"]
    letters.remove([str(n) for n in range(1200)])
    assert ids(letters.read()) == ["new"]
    assert DeadLetters(Scope(database, "other")).count() == 0


def test_only_marked_letters_are_replayed_each_by_its_source(letters):
    letters.add([letter(1), letter(2, source="other"), letter(3)])

    assert letters.mark_all() == 3
    letters.add([letter(4), letter(1, failed_again=True)])

    assert ids(letters.marked("spout", 0, 10)) == ["3"]
    assert ids(letters.marked("other", 0, 10)) == ["2"]


@pytest.mark.parametrize("make_room", [DeadLetters.purge, lambda it: it.remove(["0", "1"])])
def test_full_dead_letters_are_an_outage_until_there_is_room(letters, monkeypatch, make_room):
    monkeypatch.setattr(dead_letters, "MAX_BYTES", 2500)
    for n in (0, 0, 0, 0, 1, 2):
        letters.add([letter(n, value=bytes(1000))])

    with pytest.raises(Unavailable, match=r"limit of 2,500 bytes.*--purge"):
        letters.add([letter(3)])

    assert ids(letters.read()) == ["0", "1", "2"]
    make_room(letters)
    letters.add([letter(3)])
    assert ids(letters.read())[-1] == "3"


def test_writers_on_several_connections_lose_no_letter(letters, url, connect):
    def write(writer):
        own = DeadLetters(Scope(connect(url), "job"))
        for n in range(10):
            own.add([letter(f"{writer}-{n}"), letter("shared")])

    with ThreadPoolExecutor() as threads:
        list(threads.map(write, range(4)))

    assert (letters.count(), letters.last_number()) == (41, 80)


def test_a_replaced_life_can_read_and_cannot_write(database):
    old, kept, new = (1 << 51) + 1, 2, 3
    with database.transaction() as sql:
        jobs.set_lives(sql, "job", [old, kept])
    positions(database, life=old).save({"a": 1})

    with database.transaction() as sql:
        jobs.set_lives(sql, "job", [new, kept])

    with pytest.raises(Fenced):
        positions(database, life=old).save({"a": 0})
    with pytest.raises(Fenced):
        DeadLetters(Scope(database, "job", old)).add([letter(1)])
    positions(database, life=kept).save({"b": 2})
    positions(database, life=new).save({"c": 3})
    assert positions(database, life=old).load() == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize("opening", [migrate, require_known_format])
def test_a_newer_format_is_refused(database, opening):
    opening(database)
    with database.transaction() as sql:
        sql.execute("INSERT INTO topology_format VALUES (?)", [VERSION + 1])

    with pytest.raises(BadSetting, match=f"has format {VERSION + 1}.* up to {VERSION}. Upgrade"):
        opening(database)
