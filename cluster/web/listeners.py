"""Serves the API: plainly on loopback, and with TLS on any other address."""

import errno
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn
from starlette.types import ASGIApp

from cluster.client import DEFAULT_PORT
from cluster.wire.keys import write_privately
from topology.api.errors import BadSetting
from topology.connect.url import is_loopback
from topology.store.home import private_folder

LOOPBACK = "127.0.0.1"
# The certificate is made from the token, so a short one could be guessed from it.
_SHORTEST_PUBLIC_TOKEN = 20


@contextmanager
def serving(
    app: ASGIApp, host: str, port: int | None, token: str, default_port: int = DEFAULT_PORT
) -> Iterator[str]:
    """Gives the URL on loopback. With no port it takes the default, or any if that is in use."""
    is_public = not is_loopback(host)
    if is_public and len(token) < _SHORTEST_PUBLIC_TOKEN:
        raise BadSetting(
            f"Beyond loopback, the token needs {_SHORTEST_PUBLIC_TOKEN} or more random characters."
        )
    port = _free_port(host, port, default_port)
    local = LOOPBACK if is_public else host
    with ExitStack() as stack:
        # A socket on one address wins over one on all addresses, if both allow the sharing.
        stack.enter_context(_server(app, socket.create_server((local, port), reuse_port=is_public), None))
        if is_public:
            from cluster.wire.tls import server_pem

            write_privately(pem := private_folder("pool") / "tls.pem", server_pem(token))
            stack.enter_context(_server(app, socket.create_server((host, port), reuse_port=True), str(pem)))
        yield f"http://{local}:{port}"


def _free_port(host: str, port: int | None, default: int) -> int:
    try:
        with socket.create_server((host, default if port is None else port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _free_port(host, 0, default)
        raise BadSetting(f"Cannot listen on {host}: {error.strerror}. Check --host and --port.") from None


@contextmanager
def _server(app: ASGIApp, listener: socket.socket, pem: str | None) -> Iterator[None]:
    # Connections inherit it. Without it, each answer on a kept-alive one waits 40 ms for an ack.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        ws="none",
        log_level="error",
        proxy_headers=False,
        server_header=False,
        ssl_certfile=pem,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
