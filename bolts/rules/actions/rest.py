"""The action `rest`."""

import html
import re
import ssl
from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from bolts.rules.actions.action import Action, Dot, milliseconds
from bolts.rules.actions.properties import require_choice
from bolts.rules.actions.templates.filling import fill_address, fill_path, fill_text
from bolts.rules.actions.templates.template import ACTION, Template
from bolts.rules.actions.templates.values import to_text
from bolts.sinks.http import HttpPost
from bolts.sinks.http_target import Target
from bolts.sinks.publishing import Message
from topology.api.errors import BadRecord, BadSetting
from topology.connect.drivers import require_driver
from topology.connect.settings import expand
from topology.connect.tls import client_tls

if TYPE_CHECKING:
    import httpcore

    from bolts.sinks.http_client import Answer, Poster

_METHODS = ("get", "post", "put", "patch", "delete", "head")
_CONTENT_TYPES = {
    "none": "text/plain",
    "json": "application/json",
    "text": "text/plain",
    "html": "text/html",
    "xml": "application/xml",
    "form": "application/x-www-form-urlencoded",
}
_ORIGIN = re.compile(r"(?:https?://)?[^/?]*", re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")

_Tls = tuple[bool, str, str, str]


class _Request(Message):
    method: str = "POST"
    headers: Mapping[str, str] = {}


class _Requester(HttpPost):
    """Each action has its own, for what a server has said to it. Their connections are shared."""

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float, tls: _Tls) -> None:
        super().__init__(url, headers=headers, timeout=timeout)
        self._tls = tls

    def dial(self, url: str, headers: Mapping[str, str], timeout: float) -> Poster:
        from bolts.sinks.http_client import Poster

        return Poster(url, headers, timeout, lambda url: _pool(_origin_of(url), self._tls))

    def request(self, poster: Poster, message: Any, body: bytes) -> Answer:
        return poster.post(message.address, body, message.method, message.headers)

    def disconnect(self) -> None:
        pass


class Rest(Action, kw_only=True):
    NEEDLESS = (*Action.NEEDLESS, "debugResp", "responseType")

    url: str
    method: str = "get"
    body_type: str = ""
    headers: dict[str, str] = {}
    timeout: int | str = 5000

    def check(self) -> None:
        require_driver("httpx", "http", "it")
        require_choice("bodyType", self._body_type, tuple(_CONTENT_TYPES))
        if self._method.is_fixed:
            require_choice("method", self.method, _METHODS)
        if "{{" in _origin_of(self.url):
            raise BadSetting("a message cannot choose the url's host. Templates go in its path or query.")
        if stray := set(self._target.url.fields) - {"value"}:
            raise BadSetting(f"a field in the url is written {{{{.{stray.pop()[:50]}}}}}.")
        _ = self._path, self._varying_headers
        super().check()

    def sink(self) -> HttpPost:
        # Each varying header has a stand-in here, so that its name is checked.
        headers = {"content-type": _CONTENT_TYPES[self._body_type]}
        headers |= {name.lower(): ACTION.sub("", value) for name, value in self.headers.items()}
        tls = self.insecure_skip_verify, self.root_ca_path, self.certification_path, self.private_key_path
        return _Requester(self._plain_url, headers, milliseconds("timeout", self.timeout) / 1000, tls)

    def message(self, dot: Dot) -> Message:
        if (method := fill_address(self._method, dot)).lower() not in _METHODS:
            raise BadRecord(f"{method[:50]!r} is not an HTTP method.")
        fill = partial(fill_address, dot=dot, escape=_header_text)
        headers = {name: fill(value).strip() for name, value in self._varying_headers.items()}
        return _Request(self._body(dot), self._url(dot), method=method.upper(), headers=headers)

    def _url(self, dot: Dot) -> str:
        return expand(self._target.name) + fill_path(self._path, dot)

    def _body(self, dot: Dot) -> bytes:
        if self._body_type == "none":
            return b""
        if self._body_type == "form":
            data = self.data(dot)
            fields = data if isinstance(data, dict) else {"result": data}
            return urlencode({name: to_text(it) for name, it in fields.items() if it is not None}).encode()
        if self._body_type in ("html", "xml") and self.template:
            return fill_text(self.template, dot, html.escape).encode(errors="xmlcharrefreplace")
        return self.body(dot)

    @cached_property
    def _body_type(self) -> str:
        return self.body_type.lower() or ("none" if self.method.lower() in ("get", "head") else "json")

    @cached_property
    def _plain_url(self) -> str:
        return ACTION.sub("{value}", self.url)

    @cached_property
    def _target(self) -> Target:
        return Target(self._plain_url, None)

    @cached_property
    def _path(self) -> Template:
        return Template("the url", self.url.removeprefix(_origin_of(self.url)))

    @cached_property
    def _method(self) -> Template:
        return Template("the method", self.method)

    @cached_property
    def _varying_headers(self) -> dict[str, Template]:
        templates = {name.lower(): Template(f"the header {name}", it) for name, it in self.headers.items()}
        return {name: template for name, template in templates.items() if not template.is_fixed}


def _origin_of(url: str) -> str:
    found = _ORIGIN.match(url)
    assert found
    return found[0]


def _header_text(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("it has a line break or another control character")
    return text


@lru_cache(1024)
def _pool(origin: str, tls: _Tls) -> httpcore.ConnectionPool:
    from bolts.sinks.http_pool import open_pool

    return open_pool(origin, _tls_context(tls))


@lru_cache(64)
def _tls_context(tls: _Tls) -> ssl.SSLContext:
    """Shared too, since each holds all the system's authorities."""
    skips_check, *files = tls
    context = client_tls(Path.cwd(), *(name or None for name in files))
    if skips_check:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
