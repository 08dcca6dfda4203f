"""One client's connection: a thread that answers its frames, and another that sends it events."""

import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass

from proton import UNDESCRIBED, Array, Data, symbol, ubyte, uint, ulong, ushort

from tests.support.iothub.hub import Partition, Refusal
from tests.support.iothub.messages import answer, encode_event
from tests.support.iothub.wire import (
    AMQP_HEADER,
    HEARTBEAT,
    SASL_HEADER,
    SESSION_CHANNEL,
    Kind,
    described,
    frame,
    read_frame,
)

_PARTITION = re.compile(r"amqps://[^/]+/(?P<hub>[^/]+)/ConsumerGroups/(?P<group>[^/]+)/Partitions/(?P<id>.+)")
_PLENTY = uint(2**31 - 1)
_FRAME_BYTES = 65536
_CHUNK_BYTES = _FRAME_BYTES - 128
_HEARTBEAT_SECONDS = 1


@dataclass
class Reading:
    handle: int
    partition: Partition
    next: int
    sent: int = 0
    allowed: int = 0


class Connection:
    def __init__(self, hub, sock):
        self._hub = hub
        self._socket = sock
        self._writing = threading.Lock()
        self._nodes = {}
        self._reply_handles = {}
        self._deliveries = 0
        self._is_admitted = self._is_over = False
        self.reading = None

    def run(self):
        with suppress(OSError), self._socket.makefile("rb") as stream:
            self._greet(stream)
            while not self._is_over:
                kind, fields, payload = read_frame(stream)
                getattr(self, f"_on_{kind.name.lower()}")(fields, payload)
        self.cut()

    def ignore(self):
        with suppress(OSError):
            while self._socket.recv(4096):
                pass

    def cut(self):
        with self._hub.changed:
            self._is_over, self.reading = True, None
            self._hub.changed.notify_all()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def evict(self, refusal):
        if reading := self.reading:
            self.reading = None
            self._refuse(reading.handle, refusal)

    def _greet(self, stream):
        if stream.read(8) != SASL_HEADER:
            raise ConnectionAbortedError
        mechanisms = Array(UNDESCRIBED, Data.SYMBOL, symbol("ANONYMOUS"))
        self._write(SASL_HEADER + frame(Kind.SASL_MECHANISMS, mechanisms))
        read_frame(stream)
        self._write(frame(Kind.SASL_OUTCOME, ubyte(0)))
        stream.read(8)
        self._write(AMQP_HEADER)

    def _on_open(self, fields, _):
        self._write(frame(Kind.OPEN, "stand-in", None, uint(_FRAME_BYTES), ushort(SESSION_CHANNEL)))

    def _on_begin(self, fields, _):
        self._write(frame(Kind.BEGIN, ushort(SESSION_CHANNEL), uint(0), _PLENTY, _PLENTY, uint(255)))

    def _on_attach(self, fields, _):
        name, handle, client_receives, _, _, source, target = fields[:7]
        address = (source if client_receives else target).value[0]
        try:
            if address not in ("$cbs", "$management"):
                self.reading = self._begin_reading(handle, address, source.value[7])
        except Refusal as refusal:
            self._write(frame(Kind.ATTACH, name, handle, False))
            return self._refuse(handle, refusal)
        ends = described(Kind.SOURCE, address), described(Kind.TARGET, address)
        settings = None, None, uint(0), ulong(1 << 20)
        self._write(frame(Kind.ATTACH, name, handle, not client_receives, None, None, *ends, *settings))
        if self.reading and self.reading.handle == handle:
            threading.Thread(target=self._send_events, args=[self.reading], daemon=True).start()
        elif client_receives:
            self._reply_handles[address] = handle
        else:
            self._nodes[handle] = address
            self._write(frame(Kind.FLOW, uint(0), _PLENTY, uint(0), _PLENTY, handle, uint(0), _PLENTY))
        return None

    def _begin_reading(self, handle, address, filters):
        hub, place = self._hub, _PARTITION.fullmatch(address)
        if not self._is_admitted:
            raise Refusal("amqp:unauthorized-access", "Unauthorized access. 'Listen' claim(s) are required.")
        if place["hub"] != hub.name or place["group"].lower() not in hub.groups:
            raise Refusal("amqp:not-found", f"The messaging entity '{address}' could not be found.")
        if (partition := hub.partitions.get(place["id"])) is None:
            raise Refusal("com.microsoft:argument-out-of-range", "The specified partition is invalid.")
        return Reading(
            handle, partition, partition.select(filters["apache.org:selector-filter:string"].value)
        )

    def _on_flow(self, fields, _):
        handle, delivered, credit = fields[4:7]
        with self._hub.changed:
            if self.reading and self.reading.handle == handle:
                self.reading.allowed = delivered + credit
                self._hub.changed.notify_all()

    def _on_transfer(self, fields, payload):
        node = self._nodes[fields[0]]
        status, reply = answer(self._hub, node, payload)
        self._is_admitted |= node == "$cbs" and status < 300
        self._deliver(self._reply_handles[node], [reply])
        self._write(frame(Kind.DISPOSITION, True, fields[1], None, True, described(Kind.ACCEPTED)))

    def _on_disposition(self, fields, _):
        """Deliveries are settled as they are sent."""

    def _on_detach(self, fields, _):
        if self.reading and self.reading.handle == fields[0]:
            self.reading = None
        self._write(frame(Kind.DETACH, fields[0], True, None))

    def _on_end(self, fields, _):
        self._write(frame(Kind.END, None))

    def _on_close(self, fields, _):
        self._is_over = True
        self._write(frame(Kind.CLOSE, None))

    def _send_events(self, reading):
        partition = reading.partition

        def due():
            start = max(reading.next, partition.first)
            return partition.events[start : start + max(reading.allowed - reading.sent, 0)]

        with suppress(OSError):
            while self.reading is reading:
                with self._hub.changed:
                    self._hub.changed.wait_for(
                        lambda: self.reading is not reading or due(), _HEARTBEAT_SECONDS
                    )
                    events = due() if self.reading is reading else []
                if events:
                    reading.next, reading.sent = events[-1].sequence_number + 1, reading.sent + len(events)
                    self._deliver(reading.handle, [encode_event(it, partition.events[-1]) for it in events])
                else:
                    self._write(HEARTBEAT)

    def _deliver(self, handle, messages):
        with self._writing:
            frames = []
            for message in messages:
                id, self._deliveries = uint(self._deliveries), self._deliveries + 1
                for start in range(0, len(message), _CHUNK_BYTES):
                    more = start + _CHUNK_BYTES < len(message)
                    chunk = message[start : start + _CHUNK_BYTES]
                    frames.append(frame(Kind.TRANSFER, handle, id, b"", uint(0), True, more, payload=chunk))
            self._socket.sendall(b"".join(frames))

    def _refuse(self, handle, refusal):
        error = described(Kind.ERROR, symbol(refusal.condition), refusal.description, None)
        self._write(frame(Kind.DETACH, handle, True, error))

    def _write(self, frames):
        with self._writing:
            self._socket.sendall(frames)
