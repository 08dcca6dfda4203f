"""The sockets between the workers of one run. Only a holder of the run's key can connect or read."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85

from topology.engine.links import MAX_FRAME_BYTES

# CURVE wraps each frame, and the limit applies to the wrapped size.
_WRAPPING_BYTES = 64
_QUEUED_FRAMES = 256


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
        self._outgoing: dict[int, tuple[object, zmq.Socket[bytes]]] = {}
        self.incoming = self._context.socket(zmq.PULL)
        self.incoming.curve_secretkey = self._secret
        self.incoming.curve_server = True
        self.incoming.maxmsgsize = MAX_FRAME_BYTES + _WRAPPING_BYTES
        self.incoming.rcvhwm = _QUEUED_FRAMES
        self.incoming.bind(f"tcp://{listen}:*")
        self.port = int(self.incoming.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator's question: may this key connect?"""
        return key == self._public

    def connect(self, addresses: Mapping[int, tuple[int, str, int]]) -> None:
        """Takes each other worker's life, host and port. Frames queued for an earlier life are dropped."""
        with self._lock:
            for worker, address in addresses.items():
                known, old = self._outgoing.get(worker, (None, None))
                if known != address:
                    if old:
                        old.close()
                    self._outgoing[worker] = address, self._dial(*address[1:])

    def send(self, worker: int, frame: bytes) -> None:
        """Drops the frame if the peer is not keeping up. Its link sends it again."""
        with self._lock, suppress(zmq.Again):
            if worker in self._outgoing:
                self._outgoing[worker][1].send(frame, zmq.DONTWAIT)

    def frames(self) -> Iterator[bytes]:
        """Some of those that have arrived."""
        with suppress(zmq.Again):
            for _ in range(_QUEUED_FRAMES):
                yield self.incoming.recv(zmq.DONTWAIT)

    def close(self) -> None:
        with self._lock:
            self._outgoing.clear()
            self._authenticator.stop()
            self._context.destroy()

    def _dial(self, host: str, port: int) -> "zmq.Socket[bytes]":
        socket = self._context.socket(zmq.PUSH)
        socket.curve_secretkey = self._secret
        socket.curve_publickey = socket.curve_serverkey = self._public
        socket.sndhwm = _QUEUED_FRAMES
        # After a partition, a new connection is much quicker than TCP's own back-off.
        socket.tcp_maxrt = socket.connect_timeout = 3000
        socket.connect(f"tcp://{host}:{port}")
        return socket
