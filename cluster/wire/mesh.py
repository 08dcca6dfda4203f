"""The sockets between the workers of one run. Only a holder of the run's key can connect or read."""

import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import inf
from typing import NamedTuple

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85
from zmq.utils.monitor import parse_monitor_message

from topology.engine.links import MAX_FRAME_BYTES

# CURVE wraps each frame, and the limit applies to the wrapped size.
_WRAPPING_BYTES = 64
_QUEUED_FRAMES = 256
_SILENCE_MILLISECONDS = 3000
_UNREACHABLE_SECONDS = 2.0


class Address(NamedTuple):
    life: int
    host: str
    port: int


class _Line:
    """The way to one other worker. ZeroMQ dials again whenever it breaks."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], address: Address, secret: bytes) -> None:
        self.address = address
        self.socket = socket = context.socket(zmq.PUSH)
        socket.curve_secretkey = secret
        socket.curve_publickey = socket.curve_serverkey = zmq.curve_public(secret)
        socket.sndhwm = _QUEUED_FRAMES
        # After a partition, a new connection is much quicker than TCP's own back-off.
        socket.tcp_maxrt = socket.connect_timeout = _SILENCE_MILLISECONDS
        self._down_since = time.monotonic()
        self._events = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED, f"inproc://{uuid.uuid4()}"
        )
        socket.connect(f"tcp://{address.host}:{address.port}")

    def is_down(self) -> bool:
        while self._events.poll(0):
            is_up = parse_monitor_message(self._events.recv_multipart())["event"] != zmq.EVENT_DISCONNECTED
            self._down_since = inf if is_up else min(self._down_since, time.monotonic())
        return time.monotonic() - self._down_since > _UNREACHABLE_SECONDS

    def close(self) -> None:
        # Or ZeroMQ's own thread would block on an event that nobody reads.
        self.socket.disable_monitor()
        self._events.close()
        self.socket.close()


class Mesh:
    def __init__(self, secret_key: bytes, listen: str) -> None:
        self._secret = z85.encode(secret_key)
        self._public = zmq.curve_public(self._secret)
        self._context = zmq.Context()
        self._context.setsockopt(zmq.LINGER, 0)
        # With no authenticator, CURVE would let in anyone who knows the public key.
        self._authenticator = ThreadAuthenticator(self._context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback("*", self)
        self._lock = threading.Lock()
        self._lines: dict[int, _Line] = {}
        self.incoming = self._context.socket(zmq.PULL)
        self.incoming.curve_secretkey = self._secret
        self.incoming.curve_server = True
        self.incoming.maxmsgsize = MAX_FRAME_BYTES + _WRAPPING_BYTES
        self.incoming.rcvhwm = _QUEUED_FRAMES
        # Clears away the connections of hosts that vanished.
        self.incoming.tcp_keepalive = 1
        self.incoming.bind(f"tcp://{listen}:*")
        self.port = int(self.incoming.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator's question: may this key connect?"""
        return key == self._public

    def connect(self, addresses: Mapping[int, Address]) -> None:
        """Takes each other worker's address. Frames queued for an earlier life are dropped."""
        with self._lock:
            for worker, address in addresses.items():
                if worker in self._lines and self._lines[worker].address != address:
                    self._lines.pop(worker).close()
                if worker not in self._lines:
                    self._lines[worker] = _Line(self._context, address, self._secret)

    def unreachable(self) -> dict[int, Address]:
        """The workers to which there has been no connection for a while. Call it often."""
        with self._lock:
            return {worker: line.address for worker, line in self._lines.items() if line.is_down()}

    def send(self, worker: int, frame: bytes) -> None:
        """Drops the frame if the peer is not keeping up. Its link sends it again."""
        with self._lock, suppress(zmq.Again):
            if worker in self._lines:
                self._lines[worker].socket.send(frame, zmq.DONTWAIT)

    def frames(self) -> Iterator[bytes]:
        """Some of those that have arrived."""
        with suppress(zmq.Again):
            for _ in range(_QUEUED_FRAMES):
                yield self.incoming.recv(zmq.DONTWAIT)

    def close(self) -> None:
        with self._lock:
            while self._lines:
                self._lines.popitem()[1].close()
            self._authenticator.stop()
            self._context.destroy()
