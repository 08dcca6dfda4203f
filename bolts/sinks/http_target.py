"""Where requests go and with which headers, kept so that no tuple can change it and no message shows it."""

import base64
import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from bolts.sinks.templates import Template
from topology.api import secrets
from topology.api.errors import BadSetting, GraphError
from topology.connect.settings import REFERENCE, expand

_URL = re.compile(
    r"(?P<scheme>https?://)(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#@]+)(?P<rest>[/?][^#]*)?", re.I
)
_SHAPE = (
    "the URL is not like https://host/path. Fields in braces go in the path or the query. "
    "If a password has one of / ? #, write it as ${NAME} or percent-encode it."
)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
SECRET_HEADER = re.compile("auth|key|token|secret|password|cookie|signature", re.IGNORECASE)
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


class Target:
    def __init__(self, url: str, headers: Mapping[str, str] | None) -> None:
        parts = _URL.fullmatch(url) if isinstance(url, str) else None
        if not parts and not (isinstance(url, str) and REFERENCE.match(url)):
            raise GraphError(f"HttpPost: {_SHAPE}")
        if parts and "{" in REFERENCE.sub("", parts["host"]):
            raise GraphError(f"HttpPost: {_SHAPE}")
        # Split off before references are filled in, so that a password may hold any character.
        self._login = parts and parts["login"]
        self.url = Template("HttpPost: the URL", _without_login(parts) if parts else url, escape)
        self.name = parts["scheme"] + parts["host"] if parts else url.partition("/")[0].partition("?")[0]
        """For messages. The rest of a webhook's URL is often its secret."""
        self._headers = _checked_headers({} if headers is None else headers)

    def headers(self) -> dict[str, str]:
        """Fills in the references. Raises `BadSetting` for what no request could carry."""
        parts = _URL.fullmatch(self.url.expanded()[0])
        if not parts or (self.url.fields and not parts["rest"]):
            raise BadSetting(_SHAPE)
        headers = {name.lower(): _filled(name, value) for name, value in self._headers.items()}
        if login := self._login or parts["login"]:
            user, _, password = map(unquote, login.partition(":"))
            if self._login:
                user, password = expand(user), expand(password)
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            secrets.remember(password or user)
            secrets.remember(token)
            headers.setdefault("authorization", f"Basic {token}")
        return headers

    def hide(self, text: str) -> str:
        """For what a server says, which may quote the request."""
        for literal in self.url.expanded():
            parts = _URL.fullmatch(literal)
            for word in re.findall(r"[^/?&=]{8,}", (parts["rest"] or "") if parts else literal):
                text = text.replace(word, "***")
        return secrets.redact(text)


def _without_login(parts: re.Match[str]) -> str:
    return f"{parts['scheme']}{parts['host']}{parts['rest'] or ''}"


def escape(text: str) -> str:
    if text in ("", ".", ".."):
        raise ValueError(f"it is {text!r}, which would lead to another path")
    return quote(text, safe="")


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(headers, Mapping) or not all(
        isinstance(name, str) and _HEADER_NAME.fullmatch(name) and isinstance(value, str)
        for name, value in headers.items()
    ):
        raise GraphError('HttpPost: headers maps names to text, as in {"Authorization": "Bearer ${TOKEN}"}.')
    for name in headers:
        if name.lower() in _FRAMING_HEADERS:
            raise GraphError(f"HttpPost sets the header {name} itself. Leave it out.")
    return dict(headers)


def _filled(name: str, setting: str) -> str:
    value = expand(setting).strip()
    if SECRET_HEADER.search(name):
        secrets.remember(value.rpartition(" ")[2])
    if not _HEADER_VALUE.fullmatch(value):
        raise BadSetting(f"the header {name} has a line break or a character that is not ASCII.")
    return value
