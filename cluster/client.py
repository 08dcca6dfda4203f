"""Calls a pool's HTTP API. It uses http.client, since a richer library takes longer to import than a call."""

import http.client
import os
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from cluster.paths import reachable
from cluster.wire.control import PROTOCOL, PROTOCOL_HEADER
from cluster.wire.keys import find_token
from topology.api.errors import BadSetting, TopologyError, Unavailable
from topology.connect.url import is_loopback
from topology.store.home import home

DEFAULT_PORT = 6627


class Refused(TopologyError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def address_file() -> Path:
    return home() / "pool" / "address"


class Client:
    def __init__(self, url: str | None = None) -> None:
        """With no URL it takes TOPOLOGY_POOL, or else follows this home's pool, also to a new port."""
        self._fixed_url = url or os.environ.get("TOPOLOGY_POOL")
        self.host, _, _ = self._address()
        self.token = find_token()
        self.own_address = "127.0.0.1"
        """This host's, on the way to the pool. It is known after the first call."""

    @property
    def url(self) -> str:
        host, port, secure = self._address()
        return f"http{'s' * secure}://{f'[{host}]' if ':' in host else host}:{port}"

    def get(self, *path: str, timeout: float = 30, **query: Any) -> Any:
        return msgspec.json.decode(self.request("GET", path, query, None, timeout))

    def post(self, *path: str, body: Any = None, timeout: float = 120, **query: Any) -> Any:
        return msgspec.json.decode(self.request("POST", path, query, msgspec.json.encode(body), timeout))

    def request(
        self,
        method: str,
        path: tuple[str, ...],
        query: dict[str, Any],
        body: bytes | None,
        timeout: float,
        root: str = "/api",
    ) -> bytes:
        host, port, secure = self._address()
        target = "/".join([root, *(quote(part, safe="") for part in path)])
        target += "?" + urlencode({key: value for key, value in query.items() if value is not None})
        headers = {"Authorization": f"Bearer {self.token}".encode(), PROTOCOL_HEADER: b"%d" % PROTOCOL}
        try:
            with closing(self._connection(host, port, secure, timeout)) as connection:
                connection.connect()
                self.own_address = connection.sock.getsockname()[0]
                connection.request(method, target, body, headers)
                response = connection.getresponse()
                content = response.read()
        except (OSError, http.client.HTTPException) as error:
            if getattr(error, "reason", None) == "CERTIFICATE_VERIFY_FAILED":
                raise Refused(
                    f"The pool at {host}:{port} has another token. Check TOPOLOGY_TOKEN.", 401
                ) from None
            raise Unavailable(
                f"No pool answers at {host}:{port} ({error}). Start one with: topology pool --workers 2"
            ) from None
        if not response.getheader(PROTOCOL_HEADER):
            raise Unavailable(
                f"What answers at {host}:{port} is not a pool (HTTP {response.status}). Check the address, "
                "or start one with: topology pool --workers 2"
            )
        if response.status >= 400:
            is_json = response.getheader("Content-Type") == "application/json"
            said = msgspec.json.decode(content) if is_json else {}
            message = str(said.get("detail") or said.get("message") or response.reason)
            raise Unavailable(message) if response.status >= 500 else Refused(message, response.status)
        return content

    def _address(self) -> tuple[str, int, bool]:
        if not self._fixed_url and not reachable(address_file()).exists():
            raise Unavailable(
                f"No pool has run in {home()}. Start one with: topology pool --workers 2. "
                "For a pool elsewhere, set TOPOLOGY_POOL and TOPOLOGY_TOKEN."
            )
        url = self._fixed_url or address_file().read_text()
        try:
            parts = urlsplit(url if "://" in url else f"//{url}")
            host, port = parts.hostname or "", parts.port or DEFAULT_PORT
        except ValueError as error:
            raise BadSetting(f"{url!r} is not a pool's address: {error}") from None
        # Whatever the URL says, the token never leaves the host in clear.
        return host, port, parts.scheme == "https" or not is_loopback(host)

    def _connection(self, host: str, port: int, secure: bool, timeout: float) -> http.client.HTTPConnection:
        if not secure:
            return http.client.HTTPConnection(host, port, timeout)
        from cluster.wire.tls import client_context

        return http.client.HTTPSConnection(host, port, timeout=timeout, context=client_context(self.token))
