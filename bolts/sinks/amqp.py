"""The sink for RabbitMQ."""

import re
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

from bolts.sinks.publishing import Message, Publisher
from bolts.sinks.templates import Template
from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError, Unavailable
from topology.api.tuples import Rows
from topology.connect.amqp.broker import Broker
from topology.connect.amqp.declarations import LONGEST_NAME, ensure_queue, require_name
from topology.connect.settings import expand

if TYPE_CHECKING:
    from bolts.sinks.amqp_outlet import Outlet

_SIZE_LIMIT = re.compile(r"larger than (?:configured )?max size (\d+)")


class AmqpPublish(Publisher):
    """Publishes each tuple, persistent. Once the broker confirms, the tuple is acked and emitted as it came.

    It goes to `queue`, which is created if absent, or to `exchange` under `routing_key`, which may name
    fields as in "room.{SensorID}". The body is a JSON object of all fields, or the one that `payload` names.
    A message that an exchange gives to no queue becomes a dead letter.
    """

    def __init__(
        self,
        uri: str,
        queue: str | None = None,
        *,
        exchange: str | None = None,
        routing_key: str = "",
        payload: str | None = None,
    ) -> None:
        self._broker = Broker("AmqpPublish", uri)
        if (queue is None) == (exchange is None) or (queue is not None and routing_key):
            raise GraphError("AmqpPublish takes either queue=, or exchange= with an optional routing_key=.")
        if exchange == "":  # The default exchange, whose routing keys are the names of queues.
            require_name("AmqpPublish: for the default exchange, routing_key", routing_key or None)
        else:
            require_name("AmqpPublish: the queue or exchange", queue or exchange)
        super().__init__(Template("AmqpPublish: routing_key", queue or routing_key), payload)
        if queue and self._address.fields:
            raise GraphError('AmqpPublish: queue is one name. For a field, use routing_key= and exchange="".')
        self._queue = queue
        self._exchange = exchange or ""
        self._outlet: Outlet | None = None
        self._largest_body = inf

    def __repr__(self) -> str:
        return f"AmqpPublish({str(self._broker)!r}, {self._queue or self._exchange!r})"

    def messages_of(self, rows: Rows) -> list[Message]:
        messages = super().messages_of(rows)
        for message in messages:
            if len(message.address.encode()) > LONGEST_NAME:
                message.refuse(f"its routing key is longer than {LONGEST_NAME} bytes.")
        return messages

    def describe(self, message: Message) -> str:
        return f"{self._exchange} {message.address}".strip()

    def connect(self, context: Context) -> None:
        self._context = context
        self._outlet = self._open_outlet()

    def send(self, messages: Sequence[Message]) -> None:
        if self._outlet and self._outlet.link.fault:
            self.disconnect()
        outlet = self._outlet = self._outlet or self._open_outlet()
        for message in messages:
            if len(message.body) > self._largest_body:
                message.refuse(
                    f"it has {len(message.body):,} bytes. The broker takes {self._largest_body:,}."
                )
        try:
            # At most once, an outage would turn what the broker has yet to read into dead letters.
            outlet.send(messages, outwait_alarm=not self._may_repeat)
        except Unavailable as outage:
            if limit := _SIZE_LIMIT.search(str(outage)):  # A broker tells its limit in no other way.
                self._largest_body = int(limit[1])
            raise

    def disconnect(self) -> None:
        if self._outlet:
            self._outlet.link.close()
            self._outlet = None

    def _open_outlet(self) -> Outlet:
        from bolts.sinks.amqp_outlet import Outlet

        exchange = expand(self._exchange)
        link = self._broker.connect(self._context)
        try:
            if self._queue:
                ensure_queue(link, expand(self._queue))
            elif exchange and (
                objection := link.probe(link.channel.exchange_declare, exchange, passive=True)
            ):
                raise BadSetting(f"cannot publish to the exchange {exchange!r}: {objection}")
            content_type = "application/json" if self._payload is None else None
            return Outlet(link, exchange, content_type, declares_queue=bool(self._queue))
        except BaseException:
            link.close()
            raise
