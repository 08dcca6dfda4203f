"""An HTTP server on loopback that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    client_port: int

    @property
    def records(self):
        document = json.loads(self.body)
        return document if isinstance(document, list) else [document]


class WebServer(ThreadingHTTPServer):
    """`answer(request)` gives a status, or a status, a body and headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = lambda request: 204
        self.requests, self.accepted = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Tests break connections on purpose."""

    def received(self):
        return [tuple(record.values()) for request in self.accepted for record in request.records]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(request := Request(self.path, headers, body, self.client_address[1]))
        answer = self.server.answer(request)
        status, text, headers = (answer, "", {}) if isinstance(answer, int) else answer
        if status < 300:
            self.server.accepted.append(request)
        self.send_response(status)
        for name, value in {"content-length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_CONNECT(self):
        """As a proxy that wants a password."""
        self.send_error(407)

    def log_message(self, *_):
        pass
