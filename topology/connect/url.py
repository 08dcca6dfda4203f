"""Servers' URLs. They are split before `${NAME}` is filled in, and no error quotes one."""

import ipaddress
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from topology.api import secrets
from topology.api.errors import BadSetting, suggest
from topology.connect.settings import REFERENCE

# urlsplit would refuse `${PORT}`, and quotes parts of a password in its errors.
_ADDRESS = r"(?P<host>\[[^\]]+\]|[^:/?@\[\]]*)(?::(?P<port>\d+|\$\{\w+\}))?"
_URL = re.compile(
    r"(?:jdbc:)?(?P<scheme>\w+)(?:\+\w+)?://(?:(?P<user>[^:/?]*)(?::(?P<password>[^/?]*))?@)?"
    rf"{_ADDRESS}(?:/(?P<path>[^?]*))?(?:\?(?P<query>.*))?",
    re.DOTALL,
)
_ESCAPING = "If the password has one of / ? & %, write it as ${NAME} or percent-encode it."


@dataclass(frozen=True)
class Url:
    """The parts of a URL, with references still in them."""

    scheme: str
    host: str
    port: str
    path: str
    options: Mapping[str, str] = field(repr=False)
    """The query, the user and the password."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{':' if self.port else ''}{self.port}/{self.path}"

    def known_options(self, names: Collection[str]) -> dict[str, str]:
        """The options as `names` spells them. JDBC's BackupServerNode is backup_server_node."""
        spellings = {_plain(name): name for name in names}
        for given in self.options:
            if _plain(given) not in spellings:
                # Not quoted, since it may be the tail of a password.
                raise BadSetting(f"the URL has an option that {self.scheme} lacks. {suggest(given, names)}")
        return {spellings[_plain(given)]: value for given, value in self.options.items()}


def split_url(text: str) -> Url:
    parts = _URL.fullmatch(text)
    if not parts or (parts["host"] and "@" in (parts["path"] or "")):
        raise BadSetting(
            f"the URL is not like vertica://user:password@host:5433/db or sqlite:///file.db. {_ESCAPING}"
        )
    options = {name: unquote(parts[name]) for name in ("user", "password") if parts[name]}
    for option in filter(None, (parts["query"] or "").split("&")):
        name, equals, value = option.partition("=")
        if not equals:
            raise BadSetting(f"the URL's options are not like ?name=value&name=value. {_ESCAPING}")
        options[name.lower()] = unquote(value)
    for name, value in options.items():
        if is_secret(name) and not REFERENCE.fullmatch(value):
            secrets.remember(value)
    return Url(parts["scheme"].lower(), parts["host"], parts["port"] or "", parts["path"] or "", options)


def is_secret(option: str) -> bool:
    return option.endswith(("password", "token"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def split_address(text: str, default_port: int) -> tuple[str, int]:
    parts = re.fullmatch(_ADDRESS, text.strip())
    if not parts or not parts["host"] or not 0 < (port := int(parts["port"] or default_port)) < 65536:
        raise BadSetting(f"a server is given as host or host:port, so {text!r} will not do.")
    return parts["host"].strip("[]"), port


def seconds(option: str, text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text) or not float(text):
        raise BadSetting(f"the URL's {option} must be a number of seconds above 0, not {text!r}.")
    return float(text)


def _plain(name: str) -> str:
    return name.replace("_", "")
