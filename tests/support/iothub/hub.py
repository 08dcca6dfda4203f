"""What the hub holds and whom it lets in, apart from any protocol."""

import base64
import hmac
import os
import re
import threading
import time
import zlib
from bisect import bisect_left
from dataclasses import dataclass, field
from operator import attrgetter
from urllib.parse import parse_qs, quote_plus

# Offsets count bytes, so they differ from sequence numbers.
_BYTES_APART = 512
_SELECTOR = re.compile(r"amqp\.annotation\.x-opt-(offset|sequence-number|enqueued-time) (>=?) '(.+)'")


class Refusal(Exception):
    def __init__(self, condition, description):
        self.condition, self.description = condition, description


@dataclass
class Event:
    sequence_number: int
    enqueued_time: int
    body: object
    device: str | None
    id: object
    properties: dict
    content_type: str | None

    @property
    def offset(self):
        return self.sequence_number * _BYTES_APART


@dataclass
class Partition:
    events: list = field(default_factory=list)
    first: int = 0
    """Events below this have expired."""

    def select(self, selector):
        """The sequence number at which a reader with this filter begins."""
        name, operator, value = _SELECTOR.fullmatch(selector).groups()
        if value == "@latest":
            return len(self.events)
        if name == "sequence-number" and int(value) >= len(self.events):
            raise Refusal("com.microsoft:argument-out-of-range", f"No sequence number {value} yet.")
        key = attrgetter(name.replace("-", "_"))
        return bisect_left(self.events, int(value) + (operator == ">"), key=key)


def now_ms():
    return time.time_ns() // 1_000_000


class Hub:
    name = "telemetry"
    policy = "iothubowner"

    def __init__(self, partitions):
        self.key = base64.b64encode(os.urandom(32)).decode()
        self.groups = {"$default"}
        self.changed = threading.Condition()
        self.is_busy = False
        """Whether it turns every token away for now, as a throttled hub does."""
        self.created = 0
        self.replace(partitions)

    def replace(self, partitions):
        """As if it were deleted and made again under the same name."""
        self.created = max(now_ms(), self.created + 1)
        self.partitions = {str(number): Partition() for number in range(partitions)}

    def send(self, body, device="sensor", id=None, properties=None, content_type=None, partition=None):
        """As a device would. Its messages all go to one partition."""
        if partition is None:
            partition = zlib.crc32(device.encode()) % len(self.partitions)
        with self.changed:
            events = self.partitions[str(partition)].events
            events.append(Event(len(events), now_ms(), body, device, id, properties or {}, content_type))
            self.changed.notify_all()
            return events[-1]

    def expire(self, partition, below):
        self.partitions[str(partition)].first = below

    def admits(self, token, key):
        """Event Hubs signs with the key's text, and IoT Hub's own endpoints with its bytes."""
        parts = {name: values[0] for name, values in parse_qs(token.partition(" ")[2]).items()}
        signed = f"{quote_plus(parts['sr'])}\n{parts['se']}".encode()
        is_signed = base64.b64encode(hmac.digest(key, signed, "sha256")).decode() == parts["sig"]
        return is_signed and parts["skn"] == self.policy and int(parts["se"]) > time.time()
