"""One kept-alive connection that posts bodies. It is imported on use, since httpx is an extra."""

import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpx

from topology.api.errors import BadRecord, BadSetting, Unavailable
from topology.connect.remedies import with_remedy
from topology.connect.url import is_loopback

_MOST_BYTES_READ = 64 << 10
_LONGEST_RETRY_AFTER = 600.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class Answer(NamedTuple):
    status: int
    text: str
    retry_after: float


def open_transport(url: str, verify: ssl.SSLContext | bool = True) -> httpx.HTTPTransport:
    """Several threads may share it, and none waits for another's connection."""
    return httpx.HTTPTransport(
        verify=verify,
        proxy=_proxy_for(httpx.URL(url)),
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
    )


class Poster:
    """It uses httpx's transport, since its client logs whole URLs and keeps cookies."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        timeout: float,
        transport: Callable[[str], httpx.HTTPTransport] = open_transport,
    ) -> None:
        try:
            origin = httpx.URL(url)
        except httpx.InvalidURL:
            raise BadSetting("the URL has a wrong host or port, or a control character.") from None
        self.name = f"{origin.scheme}://{origin.netloc.decode()}"
        self._transport = transport(url)
        self._headers = dict(headers)
        self._extensions = {"timeout": httpx.Timeout(timeout).as_dict()}

    def post(self, url: str, body: bytes, method: str = "POST", headers: Mapping[str, str] = {}) -> Answer:
        """`headers`, named in lower case, are added to its own."""
        try:
            sent = httpx.Headers(self._headers | dict(headers), encoding="utf-8")
            request = httpx.Request(method, url, headers=sent, content=body, extensions=self._extensions)
            response = self._transport.handle_request(request)
        except httpx.InvalidURL:
            raise BadRecord("its fields make the URL too long.") from None
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error) or "WRONG_VERSION_NUMBER" in str(error):
                raise BadSetting(f"{self.name} cannot be reached over TLS: {error}") from None
            reason = with_remedy(f"{self.name} does not answer: {str(error) or type(error).__name__}")
            raise Unavailable(reason, nothing_written=isinstance(error, _NEVER_SENT)) from None
        return Answer(response.status_code, _start_of(response), _retry_after(response))

    def close(self) -> None:
        self._transport.close()


def _proxy_for(origin: httpx.URL) -> str | None:
    """Like httpx's client, and unlike its transport, it takes a bare host:port."""
    if is_loopback(origin.host) or proxy_bypass(origin.host):
        return None
    proxy = getproxies().get(origin.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _start_of(response: httpx.Response) -> str:
    """The status has been given, so a body that breaks off changes nothing."""
    body = b""
    with closing(response), suppress(httpx.TransportError):
        for chunk in response.iter_raw():
            if len(body := body + chunk) > _MOST_BYTES_READ:
                break
    return body.decode(errors="replace")


def _retry_after(response: httpx.Response) -> float:
    asked = response.headers.get("retry-after", "0")
    try:
        seconds = int(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
    except ValueError:
        return 0
    return min(seconds, _LONGEST_RETRY_AFTER)
