import threading
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from local_cluster import LocalCluster
from spouts import IotHubSpout
from spouts.iothub.hub import PREFETCH
from tests.iothub.reading import first_rows, running, source_of, values
from tests.spouts.contract import reading
from tests.support.iothub.hub import now_ms
from tests.support.waiting import wait_until
from topology import BadRecord, TopologyFailed, Unavailable


def send(hub, numbers, partition=0):
    sent = [b"%d" % number for number in numbers]
    for value in sent:
        hub.send(value, partition=partition)
    return sent


def test_odd_messages_are_rows_like_any_other(hub):
    id, large = uuid.uuid4(), bytes(range(256)) * 1024
    hub.send(large, id=id, content_type="application/octet-stream", partition=0)
    hub.send(b"", id=7, properties={"n": 3, "ok": True, "raw": b"\xff", "é": None}, partition=0)
    hub.send("text", device=None, partition=0)
    hub.send({"a": [1.5, "b"]}, partition=0)
    hub.send(None, partition=0)
    rows = first_rows(IotHubSpout(hub.connection_string), 5)
    assert values(rows) == [large, b"", b"text", b'{"a": [1.5, "b"]}', b""]
    assert (rows[0].message_id, rows[0].content_type) == (str(id), "application/octet-stream")
    assert (rows[1].message_id, rows[1].properties) == (
        "7",
        {"n": "3", "ok": "true", "raw": "\ufffd", "é": ""},
    )
    assert rows[2].device_id == ""


def test_a_start_time_takes_that_very_millisecond(hub):
    start = datetime(2024, 5, 1, 12, 0, 0, 123_000, UTC)
    for offset in (-1, 0, 1):
        hub.send(b"%d" % offset, partition=0).enqueued_time = 1714564800123 + offset
    rows = first_rows(IotHubSpout(hub.connection_string, start=start), 2)
    assert [row.received for row in rows] == [start, start + timedelta(milliseconds=1)]


def test_now_means_the_first_attempt_even_if_it_read_nothing(hub):
    hub.send(b"old", partition=0).enqueued_time -= 1000
    hub.stop()
    with running(IotHubSpout(hub.connection_string, start="now")) as (job, _):
        wait_until(lambda: any("IoT Hub" in problem for problem in job.status().problems))
        job.kill(wait=0)
    missed = send(hub, [1], 0) + send(hub, [2], 1)
    sent_at = now_ms()
    wait_until(lambda: now_ms() > sent_at)
    hub.start()
    assert sorted(values(first_rows(IotHubSpout(hub.connection_string, start="now"), 2))) == missed


def test_the_position_never_passes_an_unfinished_message(hub):
    sent = send(hub, range(50))

    def step(tup):
        if tup.value == b"20":
            raise ValueError("not yet")

    with running(IotHubSpout(hub.connection_string), step=step, max_attempts=10_000) as (job, _):
        wait_until(lambda: source_of(job).counters.acked == 49 and source_of(job).gauges["lag"] == 30)
        job.kill(wait=0)
    assert values(first_rows(IotHubSpout(hub.connection_string), 30)) == sent[20:]


def test_a_stalled_topology_stops_the_hub_from_sending(hub):
    sent, is_free = send(hub, range(10 * PREFETCH)), threading.Event()

    def step(tup):
        if not is_free.is_set():
            raise Unavailable("stalled")

    with running(IotHubSpout(hub.connection_string), step=step, max_pending=10) as (job, rows):
        wait_until(lambda: source_of(job).pending and source_of(job).gauges["lag"] == len(sent))
        send(hub, [1], partition=1)
        wait_until(lambda: source_of(job).gauges["lag"] == len(sent) + 1)
        assert max(reading.allowed for reading in hub.readings) <= 2 * PREFETCH
        is_free.set()
        wait_until(lambda: len(rows) > len(sent) and not source_of(job).gauges["lag"])
    assert values(row for row in rows if row.partition == "0") == sent


def test_an_outage_is_waited_out_and_nothing_is_lost_or_repeated(hub):
    hub.replace(partitions=1)
    sent = send(hub, range(10))
    with running(IotHubSpout(hub.connection_string)) as (job, rows):
        wait_until(lambda: len(rows) == 10)
        hub.is_busy = True
        hub.evict("amqp:link:detach-forced", "The link was moved.")
        wait_until(lambda: "The hub is busy" in (source_of(job).outage or ""), job.status)
        sent += send(hub, range(10, 20))
        hub.is_busy = False
        wait_until(lambda: len(rows) >= 20 and job.status().healthy)
    assert values(rows) == sent


def test_a_call_that_is_never_answered_is_given_up(hub, monkeypatch):
    hub.replace(partitions=1)
    sent = send(hub, range(10))
    with running(IotHubSpout(hub.connection_string)) as (job, rows):
        wait_until(lambda: len(rows) == 10)
        hub.is_mute = True
        hub.evict("amqp:link:detach-forced", "The link was moved.")
        with monkeypatch.context() as patch:
            patch.setattr("spouts.iothub.errand.SILENCE_SECONDS", 0.2)
            wait_until(lambda: "has not answered" in (source_of(job).outage or ""), job.status)
            hub.is_mute, answered = False, hub.answered
            wait_until(lambda: hub.answered > answered, "a new connection beside those that hang")
        sent += send(hub, range(10, 20))
        wait_until(lambda: len(rows) >= 20 and job.status().healthy)
    assert values(rows) == sent


def test_a_link_is_renewed_without_a_gap(hub, monkeypatch):
    monkeypatch.setattr("spouts.iothub.reader._MESSAGES_PER_LINK", 1)
    sent = send(hub, range(PREFETCH + 1))
    assert values(first_rows(IotHubSpout(hub.connection_string), len(sent))) == sent


def test_messages_that_come_out_of_sequence_are_asked_for_again(hub):
    class Swapping(list):
        """Swaps two messages for a link that begins at the first."""

        def __getitem__(self, index):
            events = super().__getitem__(index)
            if isinstance(index, slice) and len(events) == 10:
                events[4], events[5] = events[5], events[4]
            return events

    hub.partitions["0"].events = Swapping()
    sent = send(hub, range(10))
    assert values(first_rows(IotHubSpout(hub.connection_string), 10)) == sent


def test_messages_that_expired_unread_are_counted(hub, caplog):
    send(hub, range(5))
    first_rows(IotHubSpout(hub.connection_string), 5)
    sent = send(hub, range(5, 20))
    hub.expire(0, below=12)
    with running(IotHubSpout(hub.connection_string)) as (job, rows):
        wait_until(lambda: len(rows) == 8 and source_of(job).gauges["expired"] == 7)
    assert values(rows) == sent[7:]
    assert "7 messages of telemetry/0 expired" in caplog.text


def test_a_hub_that_is_made_again_is_read_from_its_beginning(hub):
    sent = send(hub, range(5))
    with running(IotHubSpout(hub.connection_string)) as (_, rows):
        wait_until(lambda: len(rows) == 5 and len(hub.readings) == 2)
        hub.stop()
        hub.replace(partitions=3)
        sent += send(hub, range(5, 15)) + send(hub, [15], partition=2)
        hub.start()
        wait_until(lambda: len(rows) >= len(sent))
    assert sorted(values(rows)) == sorted(sent)


def test_a_dead_letter_names_the_sequence_number_and_a_shrunken_hub_stops_the_job(hub):
    def step(tup):
        if tup.value == b"3":
            raise BadRecord("refused")

    send(hub, range(5), partition=1)
    with running(IotHubSpout(hub.connection_string), step=step) as (job, rows):
        [letter] = wait_until(lambda: len(rows) == 4 and job.dead_letters())
        job.kill()
    assert letter.position == "telemetry/1 sequence number 3"
    del hub.partitions["1"].events[2:]
    with pytest.raises(TopologyFailed, match=r"has had 2 messages, but this job has read 5.*--reset"):
        LocalCluster().run(reading(IotHubSpout(hub.connection_string), bool), timeout=60)


def test_backlogs_tell_a_quiet_partition_from_one_with_messages_waiting(hub):
    seen = []

    class Watched(IotHubSpout):
        def tick(self):
            super().tick()
            seen.append({lane.split()[0]: waiting for lane, waiting in self.backlogs().items()})

    is_free = threading.Event()
    send(hub, range(20))
    with running(Watched(hub.connection_string), step=lambda _: is_free.wait(), max_pending=1):
        try:
            wait_until(lambda: {"telemetry/0": True, "telemetry/1": False} in seen, lambda: seen[-1:])
        finally:
            is_free.set()
        wait_until(lambda: seen[-1] == {"telemetry/0": False, "telemetry/1": False})
