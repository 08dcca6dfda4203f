"""Serves the page, and turns a link's code into passes."""

from pathlib import Path
from string import Template

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from cluster.web.dashboard.logins import SESSION_SECONDS, Logins, cookie_name
from cluster.web.routes import json_reply

_STATIC = Path(__file__).with_name("static")
# The system's own table of types may have none for modules, and then a browser refuses them.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def dashboard_routes(logins: Logins) -> APIRouter:
    router = APIRouter()
    files = {it.relative_to(_STATIC).as_posix(): it for it in _STATIC.rglob("*") if it.suffix in _TYPES}

    @router.get("/", include_in_schema=False)
    def page() -> Response:
        return _page("")

    @router.get("/login", include_in_schema=False)
    def login(request: Request) -> Response:
        if not getattr(request.state, "has_spent_code", False):
            return page()
        response = _page(logins.new_pass("api"))
        is_secure = request.url.scheme == "https"
        response.set_cookie(
            cookie_name(request), logins.new_pass("page"), SESSION_SECONDS, secure=is_secure, httponly=True
        )
        return response

    @router.get("/static/{name:path}", include_in_schema=False)
    def asset(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], media_type=_TYPES[files[name].suffix])

    @router.post("/api/logins")
    def new_login_link() -> Response:
        return json_reply({"path": logins.new_link()})

    return router


def _page(api_pass: str) -> Response:
    return HTMLResponse(Template((_STATIC / "index.html").read_text("utf-8")).substitute(api_pass=api_pass))
