"""paho's client, with buffers between it and its socket, so that many packets take one system call."""

import selectors
import socket
import time
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from topology.connect.mqtt.broker import Broker

_READ_BYTES = 256 << 10
_WRITE_BYTES = 64 << 10
# The default one takes four system calls for a wait.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class BufferedClient(Client):
    def __init__(self, broker: Broker, client_id: str, lasting: bool) -> None:
        super().__init__(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if broker.is_v5 else not lasting,
            protocol=MQTTv5 if broker.is_v5 else MQTTv311,
            transport="websockets" if broker.websocket_path else "tcp",
            reconnect_on_failure=False,
        )
        self.outgoing = bytearray()
        self.drained_at = 0.0
        """When the socket last had room again after it was full, which shows that the broker is reading."""
        self._is_full = False
        self._incoming = bytearray()
        self.username_pw_set(broker.user, broker.password)
        if broker.tls:
            self.tls_set_context(broker.tls)
        if broker.websocket_path:
            self.ws_set_options(broker.websocket_path)

    def handle(self, packets: bytes) -> bool:
        """Has paho act on whole packets. Says whether the connection can go on."""
        self._incoming += packets
        while self._incoming:
            if self.loop_read():
                return False
        return bool(self.socket())

    def flush(self) -> None:
        with suppress(BlockingIOError):
            while self.outgoing and (count := super()._sock_send(bytes(self.outgoing[:_WRITE_BYTES]))):
                del self.outgoing[:count]
                if self._is_full:
                    self.drained_at = time.monotonic()
        self._is_full = bool(self.outgoing)

    def read(self) -> bytes:
        """What has come, which may be nothing."""
        data = bytearray()
        with suppress(BlockingIOError):
            while len(data) < _READ_BYTES and (piece := super()._sock_recv(_READ_BYTES)):
                data += piece
            if not data:
                raise ConnectionResetError("it closed the connection")
        return bytes(data)

    def wait(self, seconds: float) -> None:
        """Until there is something to read, or room for what is to be written."""
        if link := self.socket():
            with _Selector() as selector:
                selector.register(link, selectors.EVENT_READ | selectors.EVENT_WRITE * bool(self.outgoing))
                selector.select(seconds)

    def _create_socket_connection(self) -> Any:
        link = super()._create_socket_connection()
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return link

    def _sock_recv(self, bufsize: int) -> bytes:
        data = bytes(self._incoming[:bufsize])
        del self._incoming[:bufsize]
        if not data:
            raise BlockingIOError
        return data

    def _sock_send(self, buf: bytes | bytearray) -> int:
        self.outgoing += buf
        return len(buf)
