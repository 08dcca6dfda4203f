"""The sink for MQTT brokers."""

import secrets
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from typing import TYPE_CHECKING

from bolts.sinks.publishing import Message, Publisher, Stage
from bolts.sinks.templates import Template
from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting, GraphError, Unavailable
from topology.api.tuples import Rows
from topology.connect.mqtt import packets, reasons
from topology.connect.mqtt.broker import BrokerUrl, client_id_of, require_client_id
from topology.connect.mqtt.topics import fault_in_topic
from topology.connect.settings import expand

if TYPE_CHECKING:
    from topology.connect.mqtt.connection import Connection

_WINDOW = 1000
_RECEIPT_SECONDS = 60.0


class MqttPublish(Publisher):
    """Publishes each tuple at QoS 1. Once the broker has confirmed that, it is acked and emitted as it came.

    `topic` may name fields, as in "alerts/{SensorID}". The message is a JSON object of all the fields, or the
    field that `payload` names, as it is.
    """

    tick_seconds = 0.5

    def __init__(
        self,
        url: str,
        topic: str,
        payload: str | None = None,
        *,
        retain: bool = False,
        client_id: str | None = None,
    ) -> None:
        self._url = BrokerUrl("MqttPublish", url)
        super().__init__(Template("MqttPublish: topic", topic), payload)
        if fault := fault_in_topic("field".join(self._address.literals)):
            raise GraphError(f"MqttPublish cannot publish to {topic!r}: {fault}.")
        if not isinstance(retain, bool):
            raise GraphError(f"MqttPublish: retain must be True or False, not {retain!r}.")
        require_client_id("MqttPublish", client_id)
        self._retain = retain
        self._client_id = client_id
        self._connection: Connection | None = None

    def __repr__(self) -> str:
        return f"MqttPublish({str(self._url)!r}, {self._address.text!r})"

    def messages_of(self, rows: Rows) -> list[Message]:
        messages = super().messages_of(rows)
        faults = {topic: fault_in_topic(topic) for topic in {message.address for message in messages}}
        for message in messages:
            if message.is_open and (fault := faults[message.address]):
                message.refuse(f"{message.address[:200]!r} cannot be a topic: {fault}.")
        return messages

    def connect(self, context: Context) -> None:
        if fault := fault_in_topic("field".join(self._address.expanded())):
            raise BadSetting(f"it cannot publish to {self._address.text!r}: {fault}.")
        self._broker = self._url.resolve(context)
        self._name = self._client_id and client_id_of(expand(self._client_id), context.task_index)
        self._log_in()

    def send(self, messages: Sequence[Message]) -> None:
        self.tick()  # Finds a connection that broke while idle, before any message is in doubt.
        try:
            self._publish(self._connection or self._log_in(), deque(messages))
        except Exception:
            self.disconnect()
            raise

    def tick(self) -> None:
        if self._connection:
            with suppress(Unavailable):
                self._connection.exchange(0)
                return
            self.disconnect()

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _log_in(self) -> Connection:
        name = self._name or f"topology{secrets.token_hex(7)}"
        self._connection = connection = self._broker.dial(name, lasting=False)
        try:
            connection.log_in()
            if not getattr(connection.limits, "MaximumQoS", 1):
                raise BadSetting(f"{self._broker} allows only QoS 0, so it would confirm nothing.")
            if self._retain and not getattr(connection.limits, "RetainAvailable", 1):
                raise BadSetting(f"{self._broker} retains no messages. Leave out retain=True.")
        except Exception:
            self.disconnect()
            raise
        return connection

    def _publish(self, connection: Connection, waiting: deque[Message]) -> None:
        window = min(getattr(connection.limits, "ReceiveMaximum", _WINDOW), _WINDOW)
        ids = cycle(range(1, packets.LAST_ID + 1))
        flying: dict[int, Message] = {}
        confirmed_at = time.monotonic()
        while waiting or flying:
            while waiting and len(flying) < window:
                if self._launch(connection, message := waiting.popleft(), id := next(ids)):
                    flying[id] = message
            for id, code in connection.exchange(0.5 if flying else 0).receipts:
                confirmed_at = time.monotonic()
                if id in flying:
                    self._settle(flying.pop(id), code)
            if connection.seconds_stalled(confirmed_at) > _RECEIPT_SECONDS:
                raise Unavailable(f"{self._broker} has confirmed nothing for {_RECEIPT_SECONDS:g} s.")

    def _launch(self, connection: Connection, message: Message, id: int) -> bool:
        packet = packets.publish(id, message.address.encode(), message.body, self._retain, self._broker.is_v5)
        if len(packet) > (limit := getattr(connection.limits, "MaximumPacketSize", packets.MOST_BYTES)):
            message.refuse(f"the message has {len(packet):,} bytes, and {self._broker} takes {limit:,}.")
            return False
        message.stage = Stage.SENT
        connection.send(packet)
        return True

    def _settle(self, message: Message, code: int) -> None:
        if code < reasons.FIRST_FAILURE:
            message.stage = Stage.CONFIRMED
            return
        message.stage = Stage.UNSENT
        error = reasons.refused_message(
            self._broker, message.address, code, is_fixed=not self._address.fields
        )
        if not isinstance(error, BadRecord):
            raise error
        message.error = error
