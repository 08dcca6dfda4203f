"""What Kafka clients share: their settings, and which kind of failure an error is."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from topology.api.errors import BadSetting, GraphError, Unavailable
from topology.connect.settings import expand

Client = TypeVar("Client")

DEFAULTS = {"enable.metrics.push": False, "allow.auto.create.topics": False, "reconnect.backoff.max.ms": 1000}
RESERVED = {
    "bootstrap.servers": "Give the servers as the first argument.",
    "metadata.broker.list": "Give the servers as the first argument.",
    "error_cb": "Errors go to the topology's status.",
    "logger": "The client logs to the topology's log.",
    "default.topic.config": "Give its settings beside the others.",
}
SECRET = re.compile(r"password|passphrase|secret|key\.pem|jaas|oauthbearer\.config")
REFUSALS = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.INVALID_GROUP_ID,
}
# librdkafka gives a connection that breaks in mid-handshake the same code as a refusal.
BROKEN_HANDSHAKE = re.compile(r"disconnected|transport failure|timed out", re.IGNORECASE)


class ClientSettings:
    """The servers and librdkafka settings, as the user wrote them. `${NAME}` is read on connecting."""

    def __init__(
        self,
        owner: str,
        servers: str | Sequence[str],
        settings: Mapping[str, Any] | None,
        reserved: Mapping[str, str],
    ) -> None:
        """`reserved` has the settings that `owner` must control, each with what to do instead."""
        addresses = [servers] if isinstance(servers, str) else servers
        if not (isinstance(addresses, Sequence) and addresses and all(map(_is_text, addresses))):
            raise GraphError(f"{owner}: servers must be 'host:port', or a list of those, not {servers!r}.")
        if not isinstance(settings, Mapping | None):
            raise GraphError(f"{owner}: settings must be a dict, such as {{'client.id': 'etl'}}.")
        self.servers = ",".join(addresses)
        self._settings = dict(settings or {})
        for name in self._settings:
            if advice := {**RESERVED, **reserved}.get(str(name).removeprefix("topic.")):
                raise GraphError(f"{owner}: settings cannot have {name!r}. {advice}")

    def connect(self, kind: Callable[[dict[str, Any]], Client], defaults: Mapping[str, Any]) -> Client:
        """Makes a client, which dials in the background. The user's settings win over `defaults`."""
        given = {
            name: expand(value, secret=bool(SECRET.search(name))) if isinstance(value, str) else value
            for name, value in self._settings.items()
        }
        try:
            return kind({**DEFAULTS, **defaults, **given, "bootstrap.servers": expand(self.servers)})
        except KafkaException as refusal:
            raise BadSetting(f"Kafka's client refuses its settings: {refusal.args[0].str()}") from None


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value)


def is_refusal(error: KafkaError) -> bool:
    """Whether a setting is at fault, so that waiting will not help."""
    if error.code() == KafkaError._AUTHENTICATION:
        return not BROKEN_HANDSHAKE.search(error.str())
    if error.code() == KafkaError._SSL:
        return "certificate" in error.str()
    return error.code() in REFUSALS


def failure(what: str, error: KafkaError) -> BadSetting | Unavailable:
    kind = BadSetting if is_refusal(error) else Unavailable
    return kind(f"{what}: {error.str()}")
