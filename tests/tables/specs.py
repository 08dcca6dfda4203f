"""Specs and messages for the tests, and ways to run the two bolts."""

import json
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue

from bolts import FillTables, Filter, RouteToTables
from bolts.tables.messages import FIELDS
from spouts import IterableSpout
from topology import Config, Spout, TopologyBuilder
from topology.engine.messages import Reconfigure
from topology.testing import Simulation

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)


def column(name, type="text", source="Content", path=None, key=None):
    given = {"name": name, "type": type, "source": source, "sourcePath": path, "key": key}
    return {key: value for key, value in given.items() if value is not None}


def by_id(table, *columns, keyspace="iot", **more):
    """A table whose key is the message's id."""
    key = column("id", "text", "MessageId", key="Partition")
    return {"keyspace": keyspace, "table": table, "contentType": "json", "columns": [key, *columns], **more}


def full_log(keyspace):
    columns = [
        column("messageType", "text", "MessageType", key="Partition"),
        column("id", "text", "MessageId", key="Partition"),
        column("time", "timestamp", "Received", key="Clustering"),
        column("device", "text", "DeviceId", key="Clustering"),
        column("content"),
    ]
    return {"keyspace": keyspace, "table": "full_log", "columns": columns}


def living_room(keyspace):
    return {
        "keyspace": keyspace,
        "table": "livingRoomTemperature",
        "contentType": "json",
        "filters": {"messageType": "temperature", "deviceId": "livingRoom"},
        "columns": [
            column("time", "timestamp", "Received", key="Partition"),
            column("device", "text", "DeviceId", key="Partition"),
            column("value", "double", path="value"),
        ],
    }


def message(n, body, /, device="livingRoom", type="temperature", **properties):
    """As IotHubSpout emits it, `n` seconds after noon."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return dict(
        zip(FIELDS, (body, device, str(n), type, "", NOON + timedelta(seconds=n), properties), strict=True)
    )


def filling(spout, url, specs, parallelism=1):
    builder = TopologyBuilder("tables", Config(max_attempts=1))
    builder.set_spout("messages", spout)
    builder.set_bolt("route", RouteToTables(specs)).shuffle_grouping("messages")
    builder.set_bolt("fill", FillTables(url, specs), parallelism).fields_grouping(
        "route", "table", "device_id"
    )
    return builder.create_topology()


def filling_with_the_first_late(url, specs, messages):
    """The first message fails once on its way, so the others overtake it."""
    failures = [RuntimeError("not yet")]

    def passes(tup):
        if failures and tup.message_id == messages[0]["message_id"]:
            raise failures.pop()
        return True

    builder = TopologyBuilder("tables")
    builder.set_spout("messages", IterableSpout(messages, FIELDS))
    builder.set_bolt("held", Filter(passes)).shuffle_grouping("messages")
    builder.set_bolt("route", RouteToTables(specs)).shuffle_grouping("held")
    builder.set_bolt("fill", FillTables(url, specs)).shuffle_grouping("route")
    return builder.create_topology()


def fill(url, specs, messages):
    """Runs to the end, and returns the dead letters."""
    with Simulation(filling(IterableSpout(messages, list(messages[0])), url, specs)) as simulation:
        return simulation.run().dead_letters


class _Fed(Spout):
    outputs = FIELDS

    def __init__(self, take):
        self._take = take

    def next_tuple(self):
        for each in self._take():
            self.emit(each, id=each["message_id"])


class Running(Simulation):
    """A job that is fed and reconfigured by the test."""

    def __init__(self, url, specs):
        self._fed = fed = SimpleQueue()
        self._count = self._version = 0
        super().__init__(filling(_Fed(lambda: [] if fed.empty() else fed.get()), url, specs))

    def feed(self, *messages):
        self._fed.put(messages)
        self._count += len(messages)

    def finish(self, *messages):
        self.feed(*messages)
        self.run_until(lambda: self._finished() == self._count, timeout=120)

    def reconfigure(self, specs, components=("route", "fill")):
        self._version += 1
        for name in components:
            self._workers[0].tell_all(Reconfigure(name, self._version, specs))
        self.advance(0.01)

    def _finished(self):
        return self.status().components["messages"].counters.acked
