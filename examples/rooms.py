"""Prints each room's mean temperature by the minute, from readings that come a little out of order.

topology run rooms.py
"""

import random
from datetime import UTC, datetime, timedelta

from bolts import Avg, Count, Max, Tumbling, Window
from local_cluster import LocalCluster
from spouts import IterableSpout
from topology import Bolt, TopologyBuilder

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)


def readings():
    dice = random.Random(0)
    for second in range(5, 180):
        for room in ("attic", "cellar"):
            yield room, NOON + timedelta(seconds=second - dice.uniform(0, 5)), round(dice.gauss(20, 2), 1)
    yield "attic", NOON, 19.5


class Report(Bolt):
    def execute(self, tup):
        if tup._stream == "late":
            print(f"{tup.time:%H:%M} {tup.room}: a reading came too late")
        else:
            print(f"{tup.window_start:%H:%M} {tup.room}: mean {tup.mean:.1f}, top {tup.top}, of {tup.count}")


minutes = Window(
    Tumbling(60),
    key="room",
    time="time",
    lateness=5,
    late="late",
    aggregates={"mean": Avg("celsius"), "top": Max("celsius"), "count": Count()},
)
builder = TopologyBuilder("rooms")
builder.set_spout("readings", IterableSpout(list(readings()), ["room", "time", "celsius"]))
builder.set_bolt("minutes", minutes, parallelism=2).fields_grouping("readings", "room")
builder.set_bolt("report", Report()).shuffle_grouping("minutes").shuffle_grouping("minutes", stream="late")
rooms = builder.create_topology()

if __name__ == "__main__":
    LocalCluster().run(rooms)
