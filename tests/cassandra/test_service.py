"""The table service on a real pool and real Cassandra. The hub is the stand-in."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from examples.iot_devices import reading
from tests.support.iothub import StandIn
from tests.support.iothub.service import Service, hub_variables, spec
from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def hub():
    with StandIn(partitions=4) as stand_in:
        yield stand_in


@pytest.fixture
def service(hub, cassandra, topology_home):
    env = hub_variables(hub) | {"CASSANDRA_CLUSTER": f"127.0.0.1:{cassandra.port}"}
    with Service(topology_home, EXAMPLES / "iothub.conf", env) as service:
        service.start()
        yield service


class Load:
    """Devices that go on sending, whatever happens to the service."""

    def __init__(self, hub):
        self.ids = []
        self._hub = hub
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stopped.set()
        self._thread.join()

    def await_more(self, count=50):
        wanted = len(self.ids) + count
        wait_until(lambda: len(self.ids) >= wanted)

    def _run(self):
        for number in itertools.count():
            if self._stopped.wait(0.01):
                return
            # Listed first, so that any that is not listed yet has yet to be sent.
            self.ids.append(f"load {number}")
            self._hub.send(b"{}", f"device {number % 10}", self.ids[-1], {"$$messageType": "load"})


def test_the_example_fills_its_tables_and_no_disturbance_loses_a_message(hub, cassandra, service):
    """One test, since each start of the service or of Cassandra takes seconds."""
    fill_from_the_examples_devices(hub, cassandra, service)
    keyspace = cassandra.new_keyspace(create=False)

    def await_progress():
        done = len(load.ids)
        wait_until(lambda: set(load.ids[:done]) <= logged(), service.health, patience=120)

    def logged():
        return {id for (id,) in cassandra.execute("SELECT id FROM mykeyspace.full_log")}

    with Load(hub) as load:
        await_progress()
        worker = service.pool.worker_with("tables", "fill[0]")["pid"]
        service.change("POST", "/api/tables", json=spec("added", keyspace))
        added_at = len(load.ids)
        assert service.pool.worker_with("tables", "fill[0]")["pid"] == worker

        assert service.change("POST", "/api/streaming/stop").text == "Streaming stopped"
        load.await_more()
        stopped_at = len(load.ids)
        load.await_more()
        assert service.health()["state"] == "stopped"
        assert not logged() & set(load.ids[stopped_at:])
        assert service.change("POST", "/api/streaming/start").text == "Streaming started"

        os.kill(worker, signal.SIGKILL)
        await_progress()
        assert service.pool.worker_with("tables", "fill[0]")["pid"] != worker

        cassandra.stop()
        try:
            wait_until(lambda: any("outage" in it and "fill" in it for it in service.health()["problems"]))
            assert not service.health()["healthy"]
            assert service.call("POST", "/api/tables", json=spec("refused", keyspace)).status_code == 503
        finally:
            load.stop()  # Or the slower the machine, the larger the backlog that it would have to clear.
            cassandra.start()
    await_progress()
    service.await_health(state="streaming", healthy=True, lag=0, deadLetters=0, tables=3)
    added = {id for (id,) in cassandra.execute(f"SELECT id FROM {keyspace}.added")}
    assert set(load.ids[added_at:]) <= added <= set(load.ids)


def fill_from_the_examples_devices(hub, cassandra, service):
    env = os.environ | {"IOTHUB_DEVICES": hub.connection_string}
    subprocess.run([sys.executable, EXAMPLES / "iot_devices.py", "60", "1000"], env=env, check=True)
    hub.send('it\'s "quoted"; é'.encode(), "kitchen", "last")
    service.await_health(messagesFinished=61, lag=0, rowsWritten=71)

    events = [event for partition in hub.partitions.values() for event in partition.events]
    times = [datetime(1970, 1, 1) + timedelta(milliseconds=event.enqueued_time) for event in events]
    sent = [
        (it.properties.get("$$messageType", ""), it.id, time, it.device, it.body.decode())
        for it, time in zip(events, times, strict=True)
    ]
    columns = "messagetype, id, time, device, content"
    assert sorted(cassandra.execute(f"SELECT {columns} FROM mykeyspace.full_log")) == sorted(sent)
    temperatures = sorted(
        cassandra.execute("SELECT time, device, value FROM mykeyspace.livingRoomTemperature")
    )
    assert temperatures == [
        (time, device, json.loads(content)["value"])
        for kind, _, time, device, content in sent
        if (kind, device) == ("temperature", "livingRoom")
    ]
    assert [row[2] for row in temperatures] == [reading(number)[2] for number in range(0, 60, 6)]
