"""Typed messages between a host and a worker that it started."""

import threading
from multiprocessing.connection import Connection

import msgspec


class Pipe:
    """Both calls raise `EOFError` or `OSError` once the other end is gone."""

    def __init__(self, descriptor: int) -> None:
        # Only its byte calls are used: the others would unpickle.
        self._connection = Connection(descriptor)
        self._sending = threading.Lock()

    def send(self, message: msgspec.Struct) -> None:
        encoded = msgspec.msgpack.encode(message)
        with self._sending:
            self._connection.send_bytes(encoded)

    def receive[T](self, kind: type[T]) -> T:
        return msgspec.msgpack.decode(self._connection.recv_bytes(), type=kind)

    def fileno(self) -> int:
        return self._connection.fileno()

    def close(self) -> None:
        with self._sending:
            self._connection.close()
