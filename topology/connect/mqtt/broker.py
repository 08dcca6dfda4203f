"""A broker's URL: mqtt://user:password@host:1883?version=3.1.1"""

import ssl
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError, suggest
from topology.connect.drivers import require_driver
from topology.connect.settings import REFERENCE, expand
from topology.connect.tls import client_tls
from topology.connect.url import Url, is_secret, seconds, split_address, split_url

if TYPE_CHECKING:
    from topology.connect.mqtt.connection import Connection


class _Scheme(NamedTuple):
    port: int
    is_tls: bool = False
    is_websocket: bool = False


_SCHEMES = {
    "mqtt": _Scheme(1883),
    "tcp": _Scheme(1883),
    "mqtts": _Scheme(8883, is_tls=True),
    "ssl": _Scheme(8883, is_tls=True),
    "ws": _Scheme(80, is_websocket=True),
    "wss": _Scheme(443, is_tls=True, is_websocket=True),
}
_FILES = ("cafile", "certfile", "keyfile")
_OPTIONS = ("user", "password", "version", "keepalive", *_FILES)
_VERSIONS = ("5", "3.1.1")


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    is_v5: bool
    keepalive: int
    tls: ssl.SSLContext | None
    websocket_path: str | None
    user: str | None
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"the MQTT broker at {self.host}:{self.port}"

    def dial(self, client_id: str, *, lasting: bool) -> Connection:
        """The broker hears nothing until `log_in`. A session that is not `lasting` replaces one that was."""
        from topology.connect.mqtt.connection import Connection

        return Connection(self, client_id, lasting)


class BrokerUrl:
    """As the user wrote it. `${NAME}` is read on connecting."""

    def __init__(self, owner: str, url: str) -> None:
        self._owner = owner
        if not isinstance(url, str) or not ("://" in url or REFERENCE.fullmatch(url)):
            raise GraphError(f'{owner} takes the broker\'s URL first, as in "mqtt://127.0.0.1:1883".')
        try:
            # A URL that is one reference can be split only where it is filled in.
            self._url = url if REFERENCE.fullmatch(url) else _checked(url)
        except BadSetting as error:
            raise GraphError(f"{owner}: {error}") from None

    def __str__(self) -> str:
        return str(self._url)

    def resolve(self, context: Context) -> Broker:
        require_driver("paho", "mqtt", self._owner)
        url = self._url if isinstance(self._url, Url) else _checked(expand(self._url))
        scheme = _SCHEMES[url.scheme]
        options = {
            name: expand(it, secret=is_secret(name)) for name, it in url.known_options(_OPTIONS).items()
        }
        _check_values(options)
        return Broker(
            *split_address(expand(url.host + f":{url.port}" * bool(url.port)), scheme.port),
            is_v5=options.get("version") != "3.1.1",
            keepalive=int(options.get("keepalive", 30)),
            tls=client_tls(context.launch_directory, *map(options.get, _FILES)) if scheme.is_tls else None,
            websocket_path=f"/{expand(url.path) or 'mqtt'}" if scheme.is_websocket else None,
            user=options.get("user"),
            password=options.get("password"),
        )


def require_client_id(owner: str, client_id: object) -> None:
    if client_id is not None and not (isinstance(client_id, str) and client_id and client_id.isprintable()):
        raise GraphError(f"{owner}: client_id must be a name, not {client_id!r}.")


def client_id_of(name: str, index: int) -> str:
    return f"{name}-{index}" if index else name


def _checked(text: str) -> Url:
    url = split_url(text)
    if url.scheme not in _SCHEMES:
        raise BadSetting(f"the URL cannot start with {url.scheme}://. {suggest(url.scheme, _SCHEMES)}")
    scheme, options = _SCHEMES[url.scheme], url.known_options(_OPTIONS)
    if not url.host:
        raise BadSetting("the URL has no host.")
    if url.path and not scheme.is_websocket:
        raise BadSetting("only a ws:// or wss:// URL has a path. Give the topic as the next argument.")
    if not scheme.is_tls and options.keys() & _FILES:
        raise BadSetting(
            f"the URL names a certificate, but {url.scheme}:// has no TLS. Use mqtts:// or wss://."
        )
    for option, needed in [("keyfile", "certfile"), ("password", "user")]:
        if option in options and needed not in options:
            raise BadSetting(f"the URL has a {option}, so it needs a {needed}.")
    _check_values({name: it for name, it in options.items() if not REFERENCE.search(it)})
    return url


def _check_values(options: dict[str, str]) -> None:
    if options.get("version", "5") not in _VERSIONS:
        raise BadSetting(f"the URL's version is 5 or 3.1.1, not {options['version']!r}.")
    if (
        not (keepalive := options.get("keepalive", "30")).isdecimal()
        or seconds("keepalive", keepalive) > 65535
    ):
        raise BadSetting(f"the URL's keepalive is a whole number of seconds up to 65535, not {keepalive!r}.")
