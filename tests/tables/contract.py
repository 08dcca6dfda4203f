"""What specs do in any database. One joins by extending `TablesContract` with a `place` fixture.

A place has a `url`, a `keyspace`, `run(statement)`, `quoted(table)` and `select(table, columns)`.
"""

from datetime import UTC, datetime, timedelta

import pytest

from bolts.tables.destinations import create_tables
from bolts.tables.spec import SpecError, read_spec
from tests.tables.specs import (
    NOON,
    Running,
    by_id,
    column,
    fill,
    filling_with_the_first_late,
    full_log,
    living_room,
    message,
)
from topology import TopologyFailed
from topology.testing import Simulation

LEVEL = column("level", "double", path="level")
ROOM = column("room", path="room")


def in_utc(moment):
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class TablesContract:
    @pytest.fixture
    def spec(self, place):
        return lambda table, *columns, **more: by_id(table, *columns, keyspace=place.keyspace, **more)

    def test_a_message_goes_to_every_table_that_it_matches(self, place):
        messages = [
            message(0, {"value": 21.5}),
            message(1, {"value": 18}, device="cellar"),
            message(2, b"it's open'); DROP TABLE full_log; --", type="door"),
            message(3, {}),
        ]
        assert fill(place.url, [full_log(place.keyspace), living_room(place.keyspace)], messages) == []
        logged = place.select("full_log", "id, messagetype, device, content, time")
        assert [(*row[:4], in_utc(row[4])) for row in logged] == [
            (it["message_id"], it["message_type"], it["device_id"], it["value"].decode(), it["received"])
            for it in messages
        ]
        readings = place.select("livingroomtemperature", "time, device, value")
        assert [(in_utc(time), *rest) for time, *rest in readings] == [
            (NOON, "livingRoom", 21.5),
            (NOON + timedelta(seconds=3), "livingRoom", None),
        ]

    @pytest.mark.parametrize("later", [{"level": 2, "room": "hall"}, {"level": 2}])
    def test_a_replayed_message_does_not_put_an_older_row_back(self, place, later):
        device = column("device", "text", "DeviceId", key="Partition")
        spec = by_id("latest", keyspace=place.keyspace) | {"columns": [device, LEVEL, ROOM]}
        given = [message(0, {"level": 1, "room": "attic"}), message(1, later), message(2, b"?")]
        with Simulation(filling_with_the_first_late(place.url, [spec], given)) as job:
            assert len(job.run().dead_letters) == 1
        # Cassandra writes no nulls, so there the late row still has a cell to fill.
        left = "attic" if place.url.startswith("cassandra") else None
        assert place.select("latest", "level, room") == [(2.0, later.get("room", left))]

    def test_a_bad_message_fails_for_one_table_and_is_replayed_to_that_one(self, place, spec):
        rooms = spec("rooms", ROOM)
        with Running(place.url, [spec("levels", LEVEL), rooms]) as job:
            job.finish(message(0, {"level": 1}), message(1, {"level": {"now": 2}, "room": "hall"}))
            (letter,) = job.dead_letters
            assert letter.values["table"] == f"{place.keyspace}.levels" and "'level'" in letter.reason
            assert place.select("rooms", "id, room") == [("0", None), ("1", "hall")]

            job.reconfigure([spec("levels", column("level", "double", path="level.now")), rooms])
            job.replay_dead_letters()
            job.run_until(lambda: not job.dead_letters, timeout=120)
            assert [row[0] for row in job.emitted("fill")].count(f"{place.keyspace}.rooms") == 2
        assert place.select("levels", "id, level") == [("0", 1.0), ("1", 2.0)]

    def test_tables_and_columns_come_and_go_while_it_runs(self, place, spec):
        reading = {"level": 1, "room": "hall"}
        with Running(place.url, [spec("old", LEVEL)]) as job:
            job.finish(message(0, reading))
            job.reconfigure([spec("old", LEVEL, ROOM), spec("added", ROOM)])
            assert place.select("added", "id") == []
            job.finish(message(1, reading))
            job.reconfigure([spec("added", ROOM)])
            job.finish(message(2, reading))
            assert job.dead_letters == []
        assert place.select("old", "id, level, room") == [("0", 1.0, None), ("1", 1.0, "hall")]
        assert place.select("added", "id, room") == [("1", "hall"), ("2", "hall")]

    def test_the_later_message_with_a_key_replaces_the_earlier(self, place, spec):
        fill(place.url, [spec("levels", LEVEL)], [message(0, {"level": level}) for level in (3, 2, 1)])
        assert place.select("levels", "id, level") == [("0", 1.0)]

    def test_a_changed_type_or_key_is_refused_by_name_and_changes_nothing(self, place, spec):
        create_tables(place.url, [read_spec(spec("levels", LEVEL))])
        retyped = spec("levels", ROOM, LEVEL | {"type": "text"})
        with pytest.raises(SpecError, match=r"columns\[2\].type: column 'level' of .*levels"):
            create_tables(place.url, [read_spec(retyped)])
        with pytest.raises(SpecError, match=r"columns: their key is .*id.*room"):
            create_tables(place.url, [read_spec(spec("levels", ROOM | {"key": "Clustering"}))])
        with pytest.raises(TopologyFailed, match="column 'level'"):
            fill(place.url, [retyped], [message(0, {})])
        # Had either added `room` as text, this would clash.
        create_tables(place.url, [read_spec(spec("levels", LEVEL, ROOM | {"type": "int"}))])

    def test_a_clash_while_it_runs_harms_no_other_table(self, place, spec):
        with Running(place.url, [spec("levels", LEVEL), spec("rooms", ROOM)]) as job:
            job.finish(message(0, {}))
            job.reconfigure([spec("levels", LEVEL | {"type": "text"}), spec("rooms", ROOM)])
            job.finish(message(1, {"level": 1}))
            (letter,) = job.dead_letters
            assert "cannot become text" in letter.reason
        assert place.select("rooms", "id") == [("0",), ("1",)]

    def test_a_table_that_is_dropped_comes_back(self, place, spec):
        with Running(place.url, [spec("levels", LEVEL)]) as job:
            job.finish(message(0, {"level": 1}))
            place.run(f"DROP TABLE {place.quoted('levels')}")
            job.finish(message(1, {"level": 2}))
            assert job.dead_letters == []
        assert place.select("levels", "id, level") == [("1", 2.0)]

    def test_every_type_can_be_declared_filled_and_declared_again(self, place, spec):
        samples = {
            **dict.fromkeys(("tinyint", "smallint", "int", "bigint", "varint"), 7),
            **dict.fromkeys(("float", "double", "decimal"), 21.123456789),
            **dict.fromkeys(("ascii", "varchar", "blob"), "text"),
            **dict.fromkeys(("uuid", "timeuuid"), "c232ab00-9414-11ec-b3c8-9f6bdeced846"),
            **dict.fromkeys(("timestamp", "date"), "2027-01-02T12:00:00.1234567Z"),
            **dict.fromkeys(("list<int>", "set<int>", "tuple<double,double>", "vector<float, 2>"), (1, 2)),
            "boolean": True,
            "inet": "::1",
            "time": "12:30:00",
            "duration": "PT90S",
            "map<int, frozen<list<text>>>": {"1": ["a"]},
            "list<tuple<int, set<int>>>": [[1, [2]]],
        }
        names = [f"c{at}" for at in range(len(samples))]
        wide = spec(
            "wide", *(column(name, type, path=name) for name, type in zip(names, samples, strict=True))
        )
        create_tables(place.url, [read_spec(wide)])
        body = dict(zip(names, samples.values(), strict=True))
        assert fill(place.url, [wide], [message(0, body), message(1, {})]) == []
        full, empty = place.select("wide", f"id, {', '.join(names)}")
        assert None not in full and set(empty[1:]) == {None}
