"""The hub's two listeners: AMQP for readers, and HTTP for devices."""

import base64
import re
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

from tests.support.iothub.connection import Connection
from tests.support.iothub.hub import Hub, Refusal


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, hub, address, handler):
        super().__init__(address, handler)
        self.hub = hub
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Reader(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.server.hub.serve(self.request)


class _Device(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        hub, headers = self.server.hub, self.headers
        body = self.rfile.read(int(headers["Content-Length"]))
        device = unquote(re.match(r"/devices/([^/]+)/messages/events\?api-version=", self.path)[1])
        if is_admitted := hub.admits(headers["Authorization"], base64.b64decode(hub.key)):
            prefix = "iothub-app-"
            properties = {name[len(prefix) :]: it for name, it in headers.items() if name.startswith(prefix)}
            hub.send(body, device, headers["iothub-messageid"], properties, headers["iothub-contenttype"])
        self.send_response(204 if is_admitted else 401)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class StandIn(Hub):
    def __init__(self, partitions=4, address=("127.0.0.1", 0), tls=None):
        super().__init__(partitions)
        self.is_down = False
        self.is_mute = False
        """Whether it accepts new connections and then says nothing on them, ever."""
        self.answered = 0
        self._tls = tls
        self._connections = set()
        self._amqp = _Listener(self, address, _Reader)
        self._http = _Listener(self, ("127.0.0.1", 0), _Device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._amqp.close()
        self._http.close()

    @property
    def endpoint(self):
        host, port = self._amqp.server_address
        return f"sb://{host}/" if self._tls else f"sb://{host}:{port}/"

    @property
    def connection_string(self):
        """The Event Hub-compatible one, and the HostName to which devices send."""
        return (
            f"Endpoint={self.endpoint};SharedAccessKeyName={self.policy};SharedAccessKey={self.key};"
            f"EntityPath={self.name};HostName=127.0.0.1:{self._http.server_address[1]}"
            + ("" if self._tls else ";UseDevelopmentEmulator=true")
        )

    @property
    def readings(self):
        return [reading for connection in list(self._connections) if (reading := connection.reading)]

    def stop(self):
        """Cuts readers off, and hangs up on new ones. It keeps its port, which another test might take."""
        self.is_down = True
        for connection in list(self._connections):
            connection.cut()

    def start(self):
        self.is_down = False

    def evict(self, condition, description):
        for connection in list(self._connections):
            connection.evict(Refusal(condition, description))

    def serve(self, sock):
        try:
            sock = self._tls.wrap_socket(sock, server_side=True) if self._tls else sock
        except OSError:
            return
        with sock:
            self._connections.add(connection := Connection(self, sock))
            if self.is_mute:
                connection.ignore()
            elif not self.is_down:
                self.answered += 1
                connection.run()
            self._connections.discard(connection)
