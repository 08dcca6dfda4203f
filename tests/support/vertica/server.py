"""The listener, the login, and what tests call."""

import hashlib
import os
import re
import socket
import struct
import threading
from contextlib import suppress
from urllib.parse import quote

from tests.support.vertica.session import Session
from tests.support.vertica.tables import NAME, declare, folded, unquoted
from tests.support.vertica.wire import (
    LOAD_BALANCE_REQUEST,
    TLS_REQUEST,
    SqlError,
    Wire,
    startup_parameters,
    text,
)

_POINTS = ("data", "end of data", "load", "merge", "before commit", "after commit")
_SHA512, _ACCEPTED = 66048, 0


class VerticaStandIn:
    """Serves any process on loopback, from threads of this one.

    with VerticaStandIn() as vertica:
        vertica.create_table("mqtt.humidity", "SensorID VARCHAR(20), Humidity FLOAT")
        ...  # load through vertica.url
        assert vertica.rows("mqtt.humidity") == [("a", 61.25)]
    """

    user = "etl"
    database = "VMart"

    def __init__(self, password="stand-in-password", tls=None):
        """`tls` is a server's SSLContext."""
        self.password = password
        self.port = 0
        self.tables = []
        self.max_containers = 1024
        self.allows_temporary_tables = True
        self.allows_new_tables = True
        self.sessions = []
        self.connections = 0
        self.statements = []
        self.copies = 0
        """COPY statements, whatever came of them."""
        self.commits = 0
        """Those that stored something."""
        self.lock = threading.Lock()
        self._tls = tls
        self._faults = {point: [] for point in _POINTS}
        self._listener = None
        self._clients = {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        login = f"{self.user}:{quote(self.password, safe='')}"
        return f"vertica://{login}@127.0.0.1:{self.port}/{self.database}?tlsmode=disable"

    def create_table(self, name, columns):
        table = declare(*_split(name), columns)
        with self.lock:
            if any(_folded_name(it) == _folded_name(table) for it in self.tables):
                raise SqlError("42710", f'Object "{table.name}" already exists', "ROLLBACK")
            self.tables.append(table)

    def rows(self, table):
        """The committed rows, as tuples, in the order of their loads."""
        with self.lock:
            return list(self.table(table).rows)

    def loads(self, table):
        """How many loads were committed."""
        return self.table(table).loads

    def merge_out(self):
        """Merges each table's containers into one, as Vertica does in the background."""
        for table in self.tables:
            table.containers = min(table.containers, 1)

    def start(self):
        """After `stop`, it comes back on the same port with its committed rows."""
        self._stopping = threading.Event()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._listener.settimeout(0.02)
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def stop(self):
        self._stopping.set()
        self._acceptor.join()
        self._listener.close()
        for wire, thread in list(self._clients.items()):
            with suppress(OSError):
                wire.socket.shutdown(socket.SHUT_RDWR)
            thread.join()

    def close_session(self, id):
        """It returns before the session has ended."""
        for session in list(self.sessions):
            if session.id == id:
                with suppress(OSError):
                    session.wire.socket.shutdown(socket.SHUT_RDWR)

    def drop_at(self, point):
        """Cuts the next connection that gets to the point, such as "before commit" or "after commit"."""
        self._faults[point].append(_drop)

    def hang_at(self, point):
        """Leaves the next connection that gets to the point open and silent."""
        self._faults[point].append(lambda: (self._stopping.wait(), _drop()))

    def dawdle_at(self, point, seconds, times):
        self._faults[point] += [lambda: self._stopping.wait(seconds)] * times

    def fail_at(self, point, state, message):
        def fail():
            raise SqlError(state, message, "ROLLBACK")

        self._faults[point].append(fail)

    def reach(self, point):
        with self.lock:
            fault = self._faults[point].pop(0) if self._faults[point] else None
        if fault:
            fault()

    def table(self, name, others=()):
        wanted = tuple(map(folded, _split(name)))
        for table in (*self.tables, *others):
            if _folded_name(table) == wanted:
                return table
        raise SqlError("42V01", f'Relation "{name}" does not exist')

    def _accept(self):
        while not self._stopping.is_set():
            with suppress(TimeoutError):
                client, _ = self._listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections += 1
                wire = Wire(client)
                self._clients[wire] = thread = threading.Thread(target=self._serve, args=[wire], daemon=True)
                thread.start()

    def _serve(self, wire):
        session = Session(self, wire)
        try:
            session.label = self._log_in(wire).get("client_label", "")
            self.sessions.append(session)
            while (message := wire.read())[0] != b"X":
                if message[0] == b"Q":  # Anything else is left over from a COPY that failed.
                    session.execute(message[1][:-1].decode())
        except SqlError as refusal:
            with suppress(OSError):
                wire.send_error(refusal)
        except OSError:
            pass
        finally:
            session.transaction.rollback()
            with suppress(ValueError):
                self.sessions.remove(session)
            wire.socket.close()
            del self._clients[wire]

    def _log_in(self, wire):
        code, body = wire.read_opening()
        while code in (LOAD_BALANCE_REQUEST, TLS_REQUEST):
            secure = code == TLS_REQUEST and self._tls
            wire.socket.sendall(b"S" if secure else b"N")
            if secure:
                wire.socket = self._tls.wrap_socket(wire.socket, server_side=True)
            code, body = wire.read_opening()
        given = startup_parameters(body)
        salt, user_salt = os.urandom(4), os.urandom(16)
        wire.send(b"R", struct.pack("!I4sI16s", _SHA512, salt, 16, user_salt))
        proof = text("sha512" + _sha512(_sha512(self.password.encode() + user_salt).encode() + salt))
        if wire.read()[1] != proof or given["user"] != self.user:
            raise SqlError("28000", "Invalid username or password", "FATAL")
        if folded(given["database"]) not in ("", folded(self.database)):
            raise SqlError("3D000", f'Database "{given["database"]}" does not exist', "FATAL")
        wire.send(b"R", struct.pack("!I", _ACCEPTED))
        for name, value in {"protocol_version": "196624", "auto_commit": "off"}.items():
            wire.send(b"S", text(name) + text(value))
        wire.send(b"K", struct.pack("!II", self.connections, 0))
        wire.send(b"Z", b"I")
        return given


def _split(name):
    *schema, table = map(unquoted, re.findall(NAME, name))
    return schema[0] if schema else "public", table


def _folded_name(table):
    return folded(table.schema), folded(table.name)


def _drop():
    raise ConnectionAbortedError


def _sha512(data):
    return hashlib.sha512(data).hexdigest()
