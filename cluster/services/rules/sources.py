"""A stream's source: its properties, from wherever they are set, and the spout that they make."""

import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

from msgspec import Struct

from bolts.rules.actions.brokers import Secured, kafka_settings, mqtt_url, with_options
from bolts.rules.actions.properties import require_choice, without_class
from bolts.rules.streams import StreamDefinition
from cluster.services.rules.reading import read_json
from spouts import AmqpSpout, FirstOffset, KafkaSpout, MqttSpout
from spouts.amqp.deliveries import FIELDS as AMQP_FIELDS
from spouts.kafka.records import FIELDS as KAFKA_FIELDS
from spouts.mqtt.rows import FIELDS as MQTT_FIELDS
from topology.api.components import Spout
from topology.api.errors import BadSetting, GraphError, suggest
from topology.connect.drivers import require_driver
from topology.connect.mqtt.broker import BrokerUrl
from topology.connect.settings import expand


class Source(Secured):
    ENVIRONMENT = ""
    """What the names of its variables start with."""
    KEEPS_MESSAGES = True
    """Whether messages should wait at the broker while no rule runs."""

    def spout(self, datasource: str, token: str) -> Spout:
        raise NotImplementedError

    def leave(self, token: str, directory: Path) -> None:
        """Has the broker stop keeping messages for a stream that was dropped."""


class MqttSource(Source):
    ENVIRONMENT = "MQTT_SOURCE"
    KEEPS_MESSAGES = False
    NEEDLESS = ("bufferLength", "useInt64ForWholeNumber")

    server: str = "tcp://127.0.0.1:1883"
    qos: Literal[0, 1, 2] = 1
    """Whatever it is, the subscription is at QoS 1."""
    clientid: str = ""
    username: str = ""
    password: str = ""
    protocol_version: str | int = ""

    def spout(self, datasource: str, token: str) -> Spout:
        require_driver("paho", "mqtt", "An MQTT stream")
        return MqttSpout(self._url(), datasource, client_id=self._client_id(token))

    def leave(self, token: str, directory: Path) -> None:
        context: Any = SimpleNamespace(launch_directory=directory)
        broker = BrokerUrl("The stream", self._url()).resolve(context)
        with closing(broker.dial(expand(self._client_id(token)), lasting=False)) as connection:
            connection.log_in()

    def _url(self) -> str:
        return mqtt_url(self.server, self.username, self.password, self.protocol_version, self)

    def _client_id(self, token: str) -> str:
        return self.clientid or f"topo{token}"


class KafkaSource(Source, kw_only=True):
    ENVIRONMENT = "KAFKA"
    NEEDLESS = ("maxBytes",)
    ALIASES = {"saslPassword": "password"}

    brokers: str
    group_id: str = ""
    offset_reset: str = ""
    sasl_auth_type: str = "none"
    sasl_user_name: str = ""
    password: str = ""

    def spout(self, datasource: str, token: str) -> Spout:
        start = self.offset_reset.lower() or ("earliest" if self.group_id else "latest")
        require_choice("offsetReset", start, ("earliest", "latest"))
        return KafkaSpout(
            self.brokers,
            datasource,
            self.group_id or None,
            first_offset=FirstOffset(f"uncommitted_{start}" if self.group_id else start),
            settings=kafka_settings(self.sasl_auth_type, self.sasl_user_name, self.password, self),
        )


class AmqpSource(Source, kw_only=True):
    ENVIRONMENT = "AMQP"
    ALIASES = {"url": "server"}

    server: str
    username: str = ""
    password: str = ""
    exchange: str | None = None
    exchange_type: str | None = None
    routing_key: str | list[str] | None = None

    def spout(self, datasource: str, token: str) -> Spout:
        require_driver("pika", "amqp", "An AMQP stream")
        if self.insecure_skip_verify and self.server.startswith("amqps:"):
            raise BadSetting("insecureSkipVerify is not supported. Name the authority in rootCaPath.")
        options = {"user": self.username, "password": self.password, "cacertfile": self.root_ca_path}
        options |= {"certfile": self.certification_path, "keyfile": self.private_key_path}
        return AmqpSpout(
            with_options(self.server, options),
            datasource,
            exchange=self.exchange,
            exchange_type=self.exchange_type,
            routing_keys=self.routing_key,
        )


TYPES: dict[str, type[Source]] = {"mqtt": MqttSource, "kafka": KafkaSource, "amqp": AmqpSource}


class SourceSpec(Struct, frozen=True):
    """All that a worker needs to make the spout."""

    type: str
    datasource: str
    token: str
    """Tells this stream from a dropped one of the same name."""
    properties: dict[str, Any]

    def read(self) -> Source:
        return TYPES[self.type].read(
            f"The {self.type} source (EXTRA, CONF_KEY or environment)", self.properties
        )

    def spout(self) -> Spout:
        source = self.read()
        try:
            return source.spout(self.datasource, self.token)
        except GraphError as error:
            raise BadSetting(f"The {self.type} source: {without_class(error)}") from None


def metadata_of(stream: StreamDefinition) -> list[str]:
    """What meta() may name."""
    fields = {"kafka": KAFKA_FIELDS, "amqp": AMQP_FIELDS}.get(_type_of(stream), (*MQTT_FIELDS, "messageId"))
    return [name for name in fields if name != "value"]


def conf_keys_of(stream: StreamDefinition) -> set[str]:
    """Those that it reads, as in "mqtt/default"."""
    return {f"{_type_of(stream)}/{key}" for key in ("default", _key_of(stream))}


def source_of(stream: StreamDefinition, token: str, conf_keys: Mapping[str, Any]) -> SourceSpec:
    """The section `default`, then the one that CONF_KEY names, and then EXTRA: the last to set a key wins."""
    options = stream.options
    require_choice("TYPE", type := _type_of(stream), tuple(TYPES))
    if not options.get("DATASOURCE"):
        raise BadSetting("A stream needs a DATASOURCE: its topic, or for AMQP its queue.")
    sections = _sections(type, conf_keys)
    if (key := _key_of(stream)) not in sections:
        raise BadSetting(
            f"There is no CONF_KEY {key!r}. {suggest(key, sections)} Add it with "
            f"PUT /metadata/sources/{type}/confKeys/{key}, "
            f"or with variables like {TYPES[type].ENVIRONMENT}__{key.upper()}__PASSWORD."
        )
    extra = _folded("EXTRA", read_json("EXTRA", options.get("EXTRA") or "{}"))
    return SourceSpec(type, options["DATASOURCE"], token, sections["default"] | sections[key] | extra)


def _type_of(stream: StreamDefinition) -> str:
    return (stream.options.get("TYPE") or "mqtt").lower()


def _key_of(stream: StreamDefinition) -> str:
    return (stream.options.get("CONF_KEY") or "default").lower()


def _sections(type: str, conf_keys: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {"default": {}}
    for name, value in os.environ.items():
        prefix, _, rest = name.partition("__")
        key, _, property = rest.lower().rpartition("__")
        if prefix == TYPES[type].ENVIRONMENT and key:
            sections.setdefault(key, {})[property] = value
    for name, section in conf_keys.items():
        if (key := name.removeprefix(f"{type}/")) != name:
            sections[key] = sections.get(key, {}) | _folded(f"The CONF_KEY {key}", section)
    return sections


def _folded(what: str, section: Any) -> dict[str, Any]:
    if not isinstance(section, dict):
        raise BadSetting(f"{what} must be a JSON object.")
    return {name.lower(): value for name, value in section.items() if value not in (None, "")}
