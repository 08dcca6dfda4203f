"""Azure's client, behind three calls that block and raise only our kinds of error."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from azure.eventhub import EventData, EventHubConsumerClient, PartitionContext

from topology.api.errors import BadSetting, TopologyError, Unavailable

PREFETCH = 100
"""The most messages that the client holds for one partition."""

_SETTINGS: dict[str, Any] = {
    # Its own retries hide an outage for minutes.
    "retry_total": 0,
    "retry_backoff_factor": 0,
    # It hands messages over when it has PREFETCH of them, or when none has come for this long.
    "socket_timeout": 0.02,
    "idle_timeout": 60,
    # A thread of its own sleeps this long at a time, and so outlives a connection.
    "load_balancing_interval": 5,
}
_REFUSALS = {
    r"Status code: 40[13]|unauthorized-access": "Check the key, and that its policy has Service connect.",
    r"Status code: 404|not-found": "Check EntityPath, and that the hub has the consumer group.",
    r"CERTIFICATE_VERIFY_FAILED": "Check Endpoint.",
}
_CROWDED = re.compile(r"link:stolen|resource-limit-exceeded")

# It warns of each failed attempt. The engine reports an outage once.
if not (_client_log := logging.getLogger("azure.eventhub")).level:
    _client_log.setLevel(logging.CRITICAL)


class Partition(NamedTuple):
    hub: str
    id: str
    created: datetime
    """A hub that is made again under its old name numbers its messages afresh."""

    def __str__(self) -> str:
        return f"{self.hub}/{self.id}"

    @property
    def lane(self) -> str:
        return f"{self} {self.created.isoformat()}"


class Extent(NamedTuple):
    """The sequence numbers that a partition holds: from `first` up to, but without, `end`."""

    first: int
    end: int
    last_time: datetime


class _PartitionClient(EventHubConsumerClient):
    partition_id: str

    def get_partition_ids(self) -> list[str]:
        """Or `receive_batch` would ask the hub, and spin on a core until the answer came."""
        return [self.partition_id]


class Hub:
    """Each call has a client of its own, so any thread may make it."""

    def __init__(self, connection_string: str, consumer_group: str) -> None:
        self._connection_string = connection_string
        self._consumer_group = consumer_group
        self.partitions: list[Partition] = []
        """As the last survey found them."""

    def survey(self) -> None:
        with self._client() as client:
            facts = client.get_eventhub_properties()
        name, created = facts["eventhub_name"], facts["created_at"]
        self.partitions = [Partition(name, id, created) for id in facts["partition_ids"]]

    def extent(self, partition: Partition) -> Extent:
        with self._client() as client:
            facts = client.get_partition_properties(partition.id)
        end = facts["last_enqueued_sequence_number"] + 1
        first = end if facts["is_empty"] else facts["beginning_sequence_number"]
        return Extent(first, end, facts["last_enqueued_time_utc"])

    def receive(
        self, partition: Partition, start: int | datetime, take: Callable[[list[EventData], int], bool]
    ) -> None:
        """Calls `take(events, end)` many times a second, also with no events, until it returns False.

        It sets no owner level, which would throw other readers of the group off the partition.
        """
        errors: list[Exception] = []

        def on_events(context: PartitionContext, events: list[EventData]) -> None:
            last = (context.last_enqueued_event_properties or {}).get("sequence_number")
            if not take(events, 0 if last is None else last + 1):
                client.close()

        def on_error(context: PartitionContext, error: Exception) -> None:
            errors.append(error)
            client.close()

        with self._client() as client:
            client.partition_id = partition.id
            client.receive_batch(
                on_events,
                partition_id=partition.id,
                # The hub refuses a number that it has yet to give, so this names the one before.
                starting_position=start if isinstance(start, datetime) else start - 1 if start else "-1",
                starting_position_inclusive=isinstance(start, datetime),
                prefetch=PREFETCH,
                max_batch_size=PREFETCH,
                max_wait_time=0.001,
                track_last_enqueued_event_properties=True,
                on_error=on_error,
            )
            if errors:
                raise errors[0]

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            client = _PartitionClient.from_connection_string(
                self._connection_string, self._consumer_group, **_SETTINGS
            )
        except ValueError as error:
            raise BadSetting(f"the connection string will not do: {error}") from None
        try:
            with client:
                yield client
        except TopologyError:
            raise
        except Exception as error:  # When a connection breaks, it raises more kinds than its own.
            raise _diagnosis(error) from None


def _diagnosis(error: Exception) -> TopologyError:
    text = f"{error}\n{getattr(error, 'error', '')}"
    lines = dict.fromkeys(line.strip(" .") for line in str(error).splitlines())
    reason = ". ".join(line for line in lines if not line.startswith("Error")) or type(error).__name__
    for signs, advice in _REFUSALS.items():
        if re.search(signs, text):
            return BadSetting(f"IoT Hub: {reason}. {advice}")
    advice = " Give this job a consumer group of its own." if _CROWDED.search(text) else ""
    return Unavailable(f"IoT Hub: {reason}.{advice}")
