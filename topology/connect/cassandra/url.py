"""A cluster's URL: cassandra://user:password@host1,host2:9042/keyspace?tls=on"""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from topology.api.errors import BadSetting, GraphError, suggest
from topology.connect.drivers import require_driver
from topology.connect.settings import REFERENCE, expand
from topology.connect.tls import client_tls
from topology.connect.url import Url, is_loopback, is_secret, seconds, split_address, split_url

if TYPE_CHECKING:
    from topology.connect.cassandra.client import Client

SCHEME = "cassandra://"

_FORM = "the URL is like cassandra://user:password@host1,host2:9042/keyspace, with one port for all hosts."
_FILES = ("cafile", "certfile", "keyfile")
_OPTIONS = ("user", "password", "tls", *_FILES, "consistency", "datacenter", "timeout")
# ANY is left out, since it confirms a write that no replica has.
_LEVELS = ("LOCAL_QUORUM", "QUORUM", "EACH_QUORUM", "ALL", "LOCAL_ONE", "ONE", "TWO", "THREE")
_SWITCHES = {"on": True, "true": True, "off": False, "false": False}


@dataclass(frozen=True)
class Settings:
    hosts: tuple[str, ...]
    port: int
    keyspace: str
    user: str | None
    password: str = field(repr=False)
    tls: ssl.SSLContext | None
    consistency: str
    datacenter: str
    timeout: float

    def __str__(self) -> str:
        return f"Cassandra at {','.join(self.hosts)}:{self.port}"


class CassandraUrl:
    """As the user wrote it. `${NAME}` is read on connecting."""

    def __init__(self, owner: str, text: str) -> None:
        try:
            require_driver("cassandra", extra="cassandra", user="a cassandra:// URL")
            self._url = text if REFERENCE.fullmatch(text) else _split(text)
        except BadSetting as error:
            raise GraphError(f"{owner}: {error}") from None

    def __repr__(self) -> str:
        return repr(str(self._url))

    @property
    def lacks_a_keyspace(self) -> bool:
        return isinstance(self._url, Url) and not self._url.path

    def settings(self, launch_directory: Path) -> Settings:
        url = self._url if isinstance(self._url, Url) else _split(expand(self._url))
        given = {name: expand(it, secret=is_secret(name)) for name, it in url.known_options(_OPTIONS).items()}
        _check_choices(given)
        names, port = split_address(expand(f"{url.host}:{url.port}" if url.port else url.host), 9042)
        hosts = tuple(filter(None, map(str.strip, names.split(","))))
        files = [given.get(name) for name in _FILES]
        is_local = all(map(is_loopback, hosts))
        is_tls = _SWITCHES[given["tls"].lower()] if "tls" in given else any(files) or not is_local
        if any(files) and not is_tls:
            raise BadSetting("tls=off would ignore the URL's certificate files.")
        return Settings(
            hosts=hosts,
            port=port,
            keyspace=expand(unquote(url.path)),
            user=given.get("user"),
            password=given.get("password", ""),
            tls=client_tls(launch_directory, *files) if is_tls else None,
            consistency=given.get("consistency", _LEVELS[0]).upper(),
            datacenter=given.get("datacenter", ""),
            timeout=seconds("timeout", given.get("timeout", "30")),
        )

    def client(self, launch_directory: Path) -> Client:
        from topology.connect.cassandra.client import Client

        return Client(self.settings(launch_directory))


def _split(text: str) -> Url:
    try:
        url = split_url(text)
    except BadSetting:
        raise BadSetting(f"{_FORM} If the password has one of / ? & %, write it as ${{NAME}}.") from None
    if f"{url.scheme}://" != SCHEME or not url.host.strip(", "):
        raise BadSetting(_FORM)
    given = url.known_options(_OPTIONS)
    if "password" in given and "user" not in given:
        raise BadSetting("the URL has a password but no user.")
    _check_choices({name: text for name, text in given.items() if not REFERENCE.search(text)})
    return url


def _check_choices(given: dict[str, str]) -> None:
    for option, choices in (("tls", tuple(_SWITCHES)), ("consistency", _LEVELS)):
        if option in given and given[option].lower() not in map(str.lower, choices):
            raise BadSetting(
                f"the URL's {option} cannot be {given[option]!r}. {suggest(given[option], choices)}"
            )
