"""A broker's URI, in the form and with the option names that RabbitMQ documents."""

from typing import TYPE_CHECKING
from urllib.parse import unquote

from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError
from topology.connect.drivers import require_driver
from topology.connect.settings import REFERENCE, expand
from topology.connect.tls import client_tls
from topology.connect.url import Url, is_secret, seconds, split_address, split_url

if TYPE_CHECKING:
    from topology.connect.amqp.link import Link

_PORTS = {"amqp": 5672, "amqps": 5671}
_FILES = ["cacertfile", "certfile", "keyfile"]
_TLS_OPTIONS = [*_FILES, "server_name_indication"]
_OPTIONS = ["user", "password", "heartbeat", *_TLS_OPTIONS]
_FORM = (
    "the URI is like amqp://user:password@host:5672/vhost, or amqps:// for TLS. "
    "If the password has one of / ? & %, write it as ${NAME} or percent-encode it."
)


class Broker:
    def __init__(self, owner: str, uri: str) -> None:
        self._owner = owner
        if not isinstance(uri, str):
            raise GraphError(f"{owner}: {_FORM}")
        try:
            # A URI that is one reference can be split only where it is filled in.
            self._url: Url | str = uri if REFERENCE.fullmatch(uri) else _split(uri)
        except BadSetting as error:
            raise GraphError(f"{owner}: {error}") from None

    def __str__(self) -> str:
        return str(self._url)

    def connect(self, context: Context) -> Link:
        require_driver("pika", "amqp", self._owner)
        import pika

        from topology.connect.amqp.link import Link

        url = self._url if isinstance(self._url, Url) else _split(expand(self._url))
        given = {
            key: expand(text, secret=is_secret(key)) for key, text in url.known_options(_OPTIONS).items()
        }
        address = expand(f"{url.host}:{url.port}" if url.port else url.host)
        host, port = split_address(address, _PORTS[url.scheme])
        name = f"{context.topology}.{context.component}[{context.task_index}]"
        parameters = pika.ConnectionParameters(
            host,
            port,
            virtual_host=expand(unquote(url.path)) or "/",
            credentials=pika.PlainCredentials(given.get("user", "guest"), given.get("password", "guest")),
            client_properties={"connection_name": name},
        )
        if "heartbeat" in given:
            parameters.heartbeat = max(round(seconds("heartbeat", given["heartbeat"])), 1)
        if url.scheme == "amqps":
            tls = client_tls(context.launch_directory, *map(given.get, _FILES))
            parameters.ssl_options = pika.SSLOptions(tls, given.get("server_name_indication", host))
        return Link(parameters)


def _split(uri: str) -> Url:
    try:
        url = split_url(uri)
    except BadSetting:
        raise BadSetting(_FORM) from None
    if url.scheme not in _PORTS or not url.host:
        raise BadSetting(_FORM)
    if url.known_options(_OPTIONS).keys() & _TLS_OPTIONS and url.scheme != "amqps":
        raise BadSetting("the URI has options for TLS, which amqp:// does not use. Write amqps://.")
    return url
