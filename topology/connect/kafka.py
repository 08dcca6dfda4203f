"""What Kafka clients share: their settings, and which kind of failure an error is."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from logging import Logger
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from topology.api.errors import BadSetting, GraphError, Unavailable
from topology.connect.settings import expand

DEFAULTS = {"enable.metrics.push": False, "allow.auto.create.topics": False, "reconnect.backoff.max.ms": 1000}
RESERVED = {
    "bootstrap.servers": "Give the servers as the first argument.",
    "metadata.broker.list": "Give the servers as the first argument.",
    "error_cb": "Errors go to the topology's status.",
    "logger": "The client logs to the topology's log.",
    "default.topic.config": "Give its settings beside the others.",
}
PROTOCOLS = {"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"}
"""librdkafka takes these before an address, as in a broker's own list of listeners."""
QUIET_SECONDS = 30
OBSERVERS = {"stats_cb", "throttle_cb"}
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
        self._servers = ",".join(addresses)
        if schemes := set(re.findall(r"(\w+)://", self._servers.lower())) - PROTOCOLS:
            raise GraphError(f"{owner}: a server is 'host:port', so leave out '{min(schemes)}://'.")
        self._settings = dict(settings or {})
        for name in self._settings:
            if advice := {**RESERVED, **reserved}.get(str(name).removeprefix("topic.")):
                raise GraphError(f"{owner}: settings cannot have {name!r}. {advice}")

    @property
    def cluster(self) -> str:
        """Its name in messages."""
        return f"Kafka at {expand(self._servers)}"

    @property
    def creates_topics(self) -> bool:
        """Whether the user lets the broker make a topic that is missing."""
        return expand(str(self._settings.get("allow.auto.create.topics"))).lower() in ("true", "1")

    def connect[Client](
        self,
        kind: Callable[[dict[str, Any]], Client],
        defaults: Mapping[str, Any],
        log: Logger,
        overrides: Mapping[str, Any] | None = None,
        hear: Callable[[str], None] | None = None,
    ) -> Client:
        """Makes a client, which dials in the background. The user's settings beat only `defaults`.

        `hear` gets its log, with the lines on metadata, each before any message that was fetched later.
        """
        given = {name: _prepared(name, value, log) for name, value in self._settings.items()}
        own = {"bootstrap.servers": expand(self._servers), "logger": _ClientLog(log, hear)}
        if hear:
            own |= {"debug": f"metadata,{given.get('debug', '')}".rstrip(","), "log_level": 7}
        try:
            return kind({**DEFAULTS, **defaults, **given, **(overrides or {}), **own})
        except KafkaException as refusal:
            raise BadSetting(f"Kafka's client refuses its settings: {refusal.args[0].str()}") from None


class _ClientLog:
    """Passes on librdkafka's lines, but few of its failed connections: an outage makes 20 a second."""

    def __init__(self, log: Logger, hear: Callable[[str], None] | None) -> None:
        self._log = log
        self._hear = hear
        self._quiet_until = 0.0

    def log(self, level: int, template: str, facility: str, *details: object) -> None:
        if self._hear:
            self._hear(str(details[-1]))
        if facility == "FAIL":
            # The outage says this better. But it may not name a broker that the cluster has advertised.
            if "/bootstrap" in str(details[-1]):
                return
            if time.monotonic() < self._quiet_until:
                return
            self._quiet_until = time.monotonic() + QUIET_SECONDS
        self._log.log(level, template, facility, *details)


def _prepared(name: str, value: Any, log: Logger) -> Any:
    if isinstance(value, str):
        return expand(value, secret=bool(SECRET.search(name)))
    return partial(_call_safely, value, log) if name in OBSERVERS else value


def _call_safely(observer: Callable[[Any], None], log: Logger, event: object) -> None:
    """If a callback raises in mid-read, the client drops the messages in hand and can never be closed."""
    try:
        observer(event)
    except Exception:
        log.exception("a callback among the Kafka settings failed")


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
