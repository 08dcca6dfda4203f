"""Kept-alive connections, through the environment's proxy, on which a whole request has one deadline.

httpx times each read and write alone, so a server that drips its answer would hold a task for ever.
"""

import ssl
import time
from contextvars import ContextVar
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

from topology.api.errors import BadSetting
from topology.connect.tls import accepting_own_authorities
from topology.connect.url import is_loopback

deadline: ContextVar[float] = ContextVar("deadline")
"""When this thread's request must be over, by `time.monotonic`."""

_WRITE_BYTES = 64 << 10


def open_pool(url: str, tls: ssl.SSLContext | None = None) -> httpcore.ConnectionPool:
    """Several threads may share it, and none waits for another's connection."""
    return httpcore.ConnectionPool(
        ssl_context=tls or accepting_own_authorities(httpx.create_ssl_context()),
        proxy=_proxy_for(httpx.URL(url)),
        max_connections=None,
        max_keepalive_connections=20,
        keepalive_expiry=5,
        network_backend=_Network(),
    )


def _proxy_for(origin: httpx.URL) -> httpcore.Proxy | None:
    proxies = getproxies()
    address = proxies.get(origin.scheme) or proxies.get("all")
    if not address or is_loopback(origin.host) or proxy_bypass(origin.netloc.decode()):
        return None
    if address.lower().startswith("socks"):
        raise BadSetting(f"a SOCKS proxy is not supported. Set {origin.scheme.upper()}_PROXY or NO_PROXY.")
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except ValueError, httpx.InvalidURL:
        raise BadSetting("the proxy in the environment is not like http://host:port.") from None
    return httpcore.Proxy(str(proxy.url), proxy.raw_auth)


def _time_left(timeout: type[Exception]) -> float:
    if (seconds := deadline.get() - time.monotonic()) <= 0:
        raise timeout("timed out")
    return seconds


class _Network(httpcore.SyncBackend):
    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        """The time starts anew, or a host whose first address is dead could never be reached."""
        stream = super().connect_tcp(host, port, seconds := _time_left(httpcore.ConnectTimeout))
        deadline.set(time.monotonic() + seconds)
        return _Stream(stream)


class _Stream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _time_left(httpcore.ReadTimeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for at in range(0, len(buffer), _WRITE_BYTES):
            self._stream.write(buffer[at : at + _WRITE_BYTES], _time_left(httpcore.WriteTimeout))

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        seconds = _time_left(httpcore.ConnectTimeout)
        return _Stream(self._stream.start_tls(ssl_context, server_hostname, seconds))

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def close(self) -> None:
        self._stream.close()
