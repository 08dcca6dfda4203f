"""Lets a request in only with the token or a browser's pass, the right protocol and a bearable body."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cluster.project import archive
from cluster.web.dashboard.logins import Logins, cookie_name
from cluster.wire.control import PROTOCOL, PROTOCOL_HEADER

# An archive travels as base64.
MAX_BODY_BYTES = archive.MAX_BYTES * 3 // 2
HEALTH_PATH = "/health"

_HEADERS = {
    PROTOCOL_HEADER: str(PROTOCOL),
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_NO_TOKEN = (
    "The token is missing or wrong. Set TOPOLOGY_TOKEN to the text of the file 'token' in the "
    "pool's TOPOLOGY_HOME. Over HTTP, send it as 'Authorization: Bearer ...'."
)
_NO_LOGIN = "You are not logged in. A link works once, within an hour. For a new one, run: topology dashboard"


class Gate:
    def __init__(self, app: ASGIApp, logins: Logins) -> None:
        self._app = app
        self._logins = logins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif scope["path"] == HEALTH_PATH and scope["method"] in ("GET", "HEAD"):
            await PlainTextResponse("ok")(scope, receive, send)
        else:
            await (self._refusal(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        if _is_from_another_site(headers):
            return _detail(403, "Requests from another site's pages are refused.")
        if not self._is_admitted(request):
            is_person = "text/html" in headers.get("Accept", "")
            refusal = PlainTextResponse(_NO_LOGIN, 401) if is_person else _detail(401, _NO_TOKEN)
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if (theirs := headers.get(PROTOCOL_HEADER, str(PROTOCOL))) != str(PROTOCOL):
            return _detail(
                409,
                f"The pool speaks protocol version {PROTOCOL}, and this installation version {theirs}. "
                "Install the same release of topology-streams on both.",
            )
        if "Transfer-Encoding" in headers:
            return _detail(411, "Send the body with a Content-Length.")
        if int(headers.get("Content-Length", 0)) > MAX_BODY_BYTES:
            return _detail(413, f"The request is over the limit of {MAX_BODY_BYTES >> 20} MiB.")
        return None

    def _is_admitted(self, request: Request) -> bool:
        shown, asked = request.headers.get("Authorization", ""), f"{request.method} {request.scope['path']}"
        if asked == "GET /login" and self._logins.spend(request.query_params.get("code", "")):
            request.state.has_spent_code = True
            return True
        return (
            self._logins.is_token(shown)
            or self._logins.opens_api(shown, asked)
            or self._logins.opens_page(request.cookies.get(cookie_name(request), ""), asked)
        )


def _is_from_another_site(headers: Headers) -> bool:
    """Browsers say so themselves. A link that is followed from elsewhere is welcome."""
    is_foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    return is_foreign and headers.get("Sec-Fetch-Dest") != "document"


def _detail(status: int, text: str) -> Response:
    return JSONResponse({"detail": text}, status)
