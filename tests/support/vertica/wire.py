"""The protocol's messages, as a server reads and writes them."""

import socket
import struct

LOAD_BALANCE_REQUEST = 80936960
TLS_REQUEST = 80877103


class SqlError(Exception):
    def __init__(self, state, message, severity="ERROR"):
        super().__init__(message)
        self.state = state
        self.severity = severity


def text(value):
    return value.encode() + b"\0"


class Wire:
    def __init__(self, sock):
        self.socket = sock

    def read_opening(self):
        """The packets before the login have a code and no type."""
        length, code = struct.unpack("!II", self._read(8))
        if length > 10_000:
            raise ConnectionAbortedError("this is no opening packet")
        return code, self._read(length - 8)

    def read(self):
        kind, length = struct.unpack("!cI", self._read(5))
        return kind, self._read(length - 4)

    def send(self, kind, body=b""):
        self.socket.sendall(_message(kind, body))

    def send_error(self, error):
        fields = {b"S": error.severity, b"C": error.state, b"M": str(error)}
        self.send(b"E", b"".join(key + text(value) for key, value in fields.items()) + b"\0")

    def send_header(self, columns):
        body = struct.pack("!HI", len(columns), 0)
        for column in columns:
            body += text(column.name) + struct.pack("!QHBIhHHiH", 0, 0, 0, column.type.oid, -1, 1, 0, -1, 0)
        self.send(b"T", body)

    def send_rows(self, columns, rows):
        def cell(column, value):
            if value is None:
                return struct.pack("!i", -1)
            data = column.type.show(value).encode()
            return struct.pack("!i", len(data)) + data

        count = struct.pack("!H", len(columns))
        self.socket.sendall(
            b"".join(_message(b"D", count + b"".join(map(cell, columns, row, strict=True))) for row in rows)
        )

    def _read(self, size):
        data = bytearray()
        while len(data) < size:
            # The driver holds a small message until the last is acked, which would cost each COPY 40 ms.
            if hasattr(socket, "TCP_QUICKACK"):
                self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (chunk := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the client has gone")
            data += chunk
        return bytes(data)


def startup_parameters(body):
    # The protocol version comes first, as four raw bytes with zeros among them.
    words = body[len(b"protocol_version\0") + 5 :].decode().split("\0")
    return dict(zip(words[::2], words[1::2], strict=False))


def _message(kind, body):
    return kind + struct.pack("!I", len(body) + 4) + body
