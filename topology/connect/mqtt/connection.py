"""One connection to a broker, driven by one thread. It never reconnects: a failure is its end."""

import ssl
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import inf
from typing import Any

from paho.mqtt.client import WebsocketConnectionError
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from topology.api.errors import BadSetting, Unavailable
from topology.connect.mqtt import packets, reasons
from topology.connect.mqtt.broker import Broker
from topology.connect.mqtt.client import BufferedClient
from topology.connect.remedies import with_remedy

_LOG_IN_SECONDS = 5.0
_GOODBYE_SECONDS = 1.0
_FOR_EVER = 0xFFFFFFFF
_OPTIONS = {
    True: SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_SEND_ON_SUBSCRIBE),
    False: SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND),
}


class Connection:
    def __init__(self, broker: Broker, client_id: str, lasting: bool) -> None:
        self.broker = broker
        self.limits: Any = None
        """The properties of the broker's CONNACK."""
        self.pings = self.pongs = 0
        """The broker has acted on all that was sent before a ping once `pongs` has caught up with it."""
        self.answers: deque[Sequence[ReasonCode]] = deque()
        """To each `subscribe` and `unsubscribe`, in turn."""
        self._unread = bytearray()
        self._verdict: tuple[bool, ReasonCode] | None = None
        self._farewell = "it sent what is not MQTT"
        self._pinged_at = self._heard_at = time.monotonic()
        self._client = client = BufferedClient(broker, client_id, lasting)
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_subscribe = client.on_unsubscribe = lambda *event: self.answers.append(event[3])
        how: dict[str, Any] = {"clean_start": not lasting, "properties": _wishes(lasting)}
        with self._diagnosing():
            client.connect(broker.host, broker.port, broker.keepalive, **(how if broker.is_v5 else {}))

    def log_in(self) -> tuple[bool, list[packets.Delivery]]:
        """Whether the broker still had the session, and the messages that came right behind its answer."""
        deadline = time.monotonic() + _LOG_IN_SECONDS
        while True:
            arrivals = self.exchange(0.1)
            if self._verdict:
                return self._verdict[0], arrivals.deliveries
            if time.monotonic() > deadline:
                raise Unavailable(f"{self.broker} does not answer. {reasons.HANDSHAKE_HINT}")

    def subscribe(self, filters: Mapping[str, bool]) -> None:
        """Each has whether its retained messages are wanted, which only MQTT 5 can say.

        It is at QoS 1. At QoS 2 a broker would forget a message before we could store it.
        """
        wishes: Any = [
            (filter, _OPTIONS[retained] if self.broker.is_v5 else 1) for filter, retained in filters.items()
        ]
        self._client.subscribe(wishes)

    def unsubscribe(self, filters: Sequence[str]) -> None:
        self._client.unsubscribe(list(filters))

    def send(self, packet: bytes) -> None:
        """It leaves with the next `exchange` or `keep_alive`."""
        self._client.outgoing += packet

    def ping(self) -> int:
        self.send(packets.PING)
        self.pings, self._pinged_at = self.pings + 1, time.monotonic()
        return self.pings

    def keep_alive(self) -> None:
        """Writes, and reads nothing. Silence counts against the broker only from now."""
        self._heard_at = time.monotonic()
        with self._diagnosing():
            self._write()

    def exchange(self, patience: float) -> packets.Arrivals:
        """Writes what it can, and reads what has come, waiting up to `patience` seconds for that."""
        with self._diagnosing():
            self._write()
            if not (data := self._client.read()) and patience:
                self._client.wait(patience)
                data = self._client.read()
            arrivals = self._split(data)
        if data:
            self._heard_at = time.monotonic()
        elif self.pongs < self.pings and self.seconds_stalled(self._heard_at) > 1.5 * self._keepalive:
            raise Unavailable(f"{self.broker} has stopped answering.")
        self.pongs += arrivals.pongs
        if arrivals.others.startswith(packets.VERSION_REFUSED):  # Under 3.1.1, paho tells no callback of it.
            raise reasons.refused_log_in(self.broker, reasons.WRONG_VERSION, "Unsupported protocol version")
        if arrivals.others and not self._client.handle(arrivals.others):
            if self._verdict and (code := self._verdict[1]).is_failure:
                raise reasons.refused_log_in(self.broker, code.value, str(code))
            raise Unavailable(f"the connection to {self.broker} ended: {self._farewell}.")
        return arrivals

    def seconds_stalled(self, since: float) -> float:
        """The time that a long message takes to leave does not count, since no answer can pass it."""
        return time.monotonic() - max(since, self._client.drained_at)

    def close(self) -> None:
        """Waits for the broker to hang up. A socket closed with data unread is reset, and our acks lost."""
        deadline = time.monotonic() + _GOODBYE_SECONDS
        self.send(packets.DISCONNECT)
        with suppress(OSError):
            while self._verdict and time.monotonic() < deadline:
                self._client.flush()
                if not self._client.read():
                    self._client.wait(0.1)
        if link := self._client.socket():
            link.close()

    @property
    def _keepalive(self) -> float:
        return min(self.broker.keepalive, getattr(self.limits, "ServerKeepAlive", 0) or inf)

    def _write(self) -> None:
        if self._verdict and time.monotonic() - self._pinged_at > self._keepalive / 2:
            self.ping()
        self._client.flush()

    def _split(self, data: bytes) -> packets.Arrivals:
        self._unread += data
        if not self._verdict and self._unread and self._unread[0] != packets.CONNACK_START:
            raise ValueError("its answer is not MQTT")
        if len(self._unread) < packets.first_size(self._unread):  # A large one is not copied at each read.
            return packets.Arrivals()
        arrivals = packets.split(bytes(self._unread), self.broker.is_v5)
        del self._unread[: arrivals.used]
        return arrivals

    @contextmanager
    def _diagnosing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, IndexError) as error:
            if isinstance(error, ssl.SSLError) and reasons.is_refused_tls(error):
                raise BadSetting(f"TLS with {self.broker} failed: {error}. {reasons.TLS_HINT}") from error
            is_early = not self._verdict and (
                self._client.socket() or type(error) is WebsocketConnectionError
            )
            hint = f" {reasons.HANDSHAKE_HINT}" if is_early else ""
            raise Unavailable(with_remedy(f"{self.broker} cannot be reached: {error}.{hint}")) from error

    def _on_connect(self, _client: Any, _data: Any, flags: Any, code: ReasonCode, properties: Any) -> None:
        self._verdict, self.limits = (flags.session_present, code), properties

    def _on_disconnect(
        self, _client: Any, _data: Any, flags: Any, code: ReasonCode, _properties: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            self._farewell = str(code)


def _wishes(lasting: bool) -> Properties:
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.ReceiveMaximum = 65_535
    properties.SessionExpiryInterval = _FOR_EVER if lasting else 0
    return properties
