"""Lets a browser in without ever giving it the token.

A link holds a code that works once. It buys two passes. The page's is a cookie, which opens only the page's
own files, since a browser sends cookies to every port of a host. The API's is kept in the page's storage and
sent as a header, so no other site can make a request with it.
"""

import hmac
import re
import secrets
import threading
import time
from collections.abc import Callable
from typing import Literal

from starlette.requests import Request

from cluster.wire.keys import derive_key

LINK_SECONDS = 3600
SESSION_SECONDS = 7 * 86_400
_MOST_CODES = 100
_PASS = re.compile(r"([0-9]{1,12})\.([0-9a-f]{64})")
# What the page does, which is neither to submit code nor to read a host's orders.
_API_USES = re.compile(
    r"GET /(api/(overview|hosts|tables|topologies/.+)|metrics|openapi\.json|status|(rules|streams)(/.+)?)"
    r"|POST /api/topologies/[^/]+/(activate|deactivate|rebalance|kill|dead-letters/(replay|purge))"
)

Purpose = Literal["page", "api"]


def cookie_name(request: Request) -> str:
    """One for each port, so that a pool and a local run can both be open."""
    return f"topology-{request.scope['server'][1]}"


class Logins:
    def __init__(self, token: str, now: Callable[[], float] = time.time) -> None:
        self._token = token
        self._now = now
        self._codes: dict[bytes, float] = {}
        self._lock = threading.Lock()

    def new_link(self) -> str:
        """The path and query of one."""
        code = secrets.token_urlsafe(24)
        with self._lock:
            self._codes[derive_key(self._token, code)] = self._now() + LINK_SECONDS
            if len(self._codes) > _MOST_CODES:
                del self._codes[next(iter(self._codes))]
        return f"/login?code={code}"

    def spend(self, code: str) -> bool:
        with self._lock:
            return self._codes.pop(derive_key(self._token, code), 0) > self._now()

    def new_pass(self, purpose: Purpose) -> str:
        """It is signed and not stored, so it outlasts a restart and ends with a change of the token."""
        until = str(int(self._now()) + SESSION_SECONDS)
        return f"{until}.{self._signature(purpose, until)}"

    def is_token(self, authorization: str) -> bool:
        return hmac.compare_digest(authorization.encode("latin-1"), f"Bearer {self._token}".encode())

    def opens_page(self, cookie: str, request: str) -> bool:
        """`request` is a method and a path."""
        is_for_page = request in ("GET /", "GET /login") or request.startswith("GET /static/")
        return is_for_page and self._is_valid("page", cookie)

    def opens_api(self, authorization: str, request: str) -> bool:
        bearer = authorization.removeprefix("Bearer ")
        return bool(_API_USES.fullmatch(request)) and self._is_valid("api", bearer)

    def _is_valid(self, purpose: Purpose, shown: str) -> bool:
        if not (parts := _PASS.fullmatch(shown)):
            return False
        return int(parts[1]) > self._now() and hmac.compare_digest(
            parts[2], self._signature(purpose, parts[1])
        )

    def _signature(self, purpose: Purpose, until: str) -> str:
        return derive_key(self._token, f"dashboard {purpose} {until}").hex()
