"""Posts bodies, and tells what came of it. It is imported on use, since httpx is an extra."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpcore
import httpx

from bolts.sinks.http_pool import deadline, open_pool
from topology.api.errors import BadRecord, BadSetting, Unavailable
from topology.connect.patience import Overdue, Patience
from topology.connect.remedies import with_remedy

_MOST_BYTES_READ = 64 << 10
_LONGEST_RETRY_AFTER = 600.0
_MOST_TIMEOUTS = 8
"""How many times its first length a timeout may grow to."""
_SECONDS = re.compile(r"[0-9]*\.?[0-9]+")
_FAULTS = (httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError, httpcore.ProxyError)
_NEVER_SENT = (httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError)


class Answer(NamedTuple):
    status: int
    text: str
    retry_after: float


class Poster:
    """It uses the pool under httpx, since httpx's client logs whole URLs and keeps cookies."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        timeout: float,
        pool: Callable[[str], httpcore.ConnectionPool] = open_pool,
    ) -> None:
        try:
            origin = httpx.URL(url)
        except httpx.InvalidURL:
            raise BadSetting("the URL has a wrong host or port, or a control character.") from None
        self.name = f"{origin.scheme}://{origin.netloc.decode()}"
        self._pool = pool(url)
        self._headers = dict(headers)
        self._patience = Patience(timeout, _MOST_TIMEOUTS * timeout)

    def post(self, url: str, body: bytes, method: str = "POST", headers: Mapping[str, str] = {}) -> Answer:
        """`headers`, named in lower case, are added to its own."""
        request = _request(method, url, self._headers | dict(headers), body)
        began = time.monotonic()
        deadline.set(began + self._patience.seconds)
        try:
            response = self._pool.handle_request(request)
        except httpcore.ReadTimeout, httpcore.WriteTimeout:
            kind = Overdue if self._patience.is_spent else Unavailable
            outage = kind(f"{self.name} does not answer: timed out after {self._patience.seconds:g} s")
            self._patience.ran_out()
            raise outage from None
        except _FAULTS as error:
            raise self._diagnosis(error) from None
        self._patience.sufficed(time.monotonic() - began)
        return Answer(response.status, _start_of(response), _retry_after(response))

    def close(self) -> None:
        self._pool.close()

    def _diagnosis(self, error: Exception) -> Exception:
        text = str(error) or type(error).__name__
        if "WRONG_VERSION_NUMBER" in text:
            return BadSetting(f"{self.name} does not speak TLS: {text}. Check the port, or write http://.")
        if "CERTIFICATE_VERIFY_FAILED" in text:
            return BadSetting(f"{self.name} cannot be reached over TLS: {text}")
        if isinstance(error, httpcore.ProxyError) and text.startswith(("403", "407")):
            return BadSetting(f"the proxy refuses to reach {self.name}: {text}. Check its user and password.")
        reason = with_remedy(f"{self.name} does not answer: {text}")
        return Unavailable(reason, nothing_written=isinstance(error, _NEVER_SENT))


def _request(method: str, url: str, headers: Mapping[str, str], body: bytes) -> httpcore.Request:
    """httpx encodes the URL, and adds the host and the length."""
    try:
        made = httpx.Request(method, url, headers=httpx.Headers(headers, encoding="utf-8"), content=body)
    except httpx.InvalidURL:
        raise BadRecord("its fields make the URL too long.") from None
    to = made.url
    target = httpcore.URL(scheme=to.raw_scheme, host=to.raw_host, port=to.port, target=to.raw_path)
    return httpcore.Request(made.method, target, headers=made.headers.raw, content=body)


def _start_of(response: httpcore.Response) -> str:
    """The status has been given, so a body that breaks off changes nothing."""
    body = b""
    with closing(response), suppress(*_FAULTS):
        for chunk in response.iter_stream():
            if len(body := body + chunk) > _MOST_BYTES_READ:
                break
    return body.decode(errors="replace")


def _retry_after(response: httpcore.Response) -> float:
    asked = httpx.Headers(response.headers).get("retry-after", "0")
    try:
        is_number = _SECONDS.fullmatch(asked)
        seconds = float(asked) if is_number else parsedate_to_datetime(asked).timestamp() - time.time()
    except ValueError:
        return 0
    return min(seconds, _LONGEST_RETRY_AFTER)
