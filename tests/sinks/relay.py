"""A TCP relay on loopback, to put between a sink and its server and to break on purpose."""

import socket
import threading
from contextlib import contextmanager, suppress

from tests.support.waiting import free_port


class Relay:
    """`with Relay(server_port) as relay:` listens at `relay.port`. It has the faults of a `Destination`."""

    def __init__(self, server_port):
        self._server = ("127.0.0.1", server_port)
        self._sockets = []
        self._replying = threading.Event()
        self._replying.set()
        self._is_holding = False
        self.port = free_port()

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def cut(self):
        while self._sockets:
            _hang_up(self._sockets.pop())

    @contextmanager
    def outage(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    @contextmanager
    def withholding(self, lose):
        self._is_holding = False
        self._replying.clear()
        try:
            yield lambda: self._is_holding
        finally:
            if lose:
                self.cut()
            self._replying.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._server)
                self._sockets += [client, server]
                for pair in [(client, server, False), (server, client, True)]:
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, target, is_reply):
        with source, suppress(OSError):
            while data := source.recv(1 << 16):
                if is_reply and not self._replying.is_set():
                    self._is_holding = True
                    self._replying.wait()
                target.sendall(data)
        _hang_up(target)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
