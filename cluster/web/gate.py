"""Lets a request in only with the token, the right protocol and a body of a stated, bearable size."""

import hmac

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from cluster.project import archive
from cluster.wire.control import PROTOCOL, PROTOCOL_HEADER

# An archive travels as base64.
MAX_BODY_BYTES = archive.MAX_BYTES * 3 // 2


class Gate:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._expected = f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := scope["type"] == "http" and self._refusal(Headers(scope=scope)):
            status, detail = refusal
            headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            await JSONResponse({"detail": detail}, status, headers)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        if not hmac.compare_digest(headers.get("Authorization", "").encode("latin-1"), self._expected):
            return 401, (
                "The token is missing or wrong. Set TOPOLOGY_TOKEN to the text of the file 'token' in the "
                "pool's TOPOLOGY_HOME. Over HTTP, send it as 'Authorization: Bearer ...'."
            )
        if (theirs := headers.get(PROTOCOL_HEADER, str(PROTOCOL))) != str(PROTOCOL):
            return 409, (
                f"The pool speaks protocol version {PROTOCOL}, and this installation version {theirs}. "
                "Install the same release of topology-streams on both."
            )
        if "Transfer-Encoding" in headers:
            return 411, "Send the body with a Content-Length."
        if int(headers.get("Content-Length", 0)) > MAX_BODY_BYTES:
            return 413, f"The request is over the limit of {MAX_BODY_BYTES >> 20} MiB."
        return None
