"""The sink for RabbitMQ."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from math import inf
from typing import TYPE_CHECKING, Any

from bolts.sinks.publishing import Message, Publisher, Stage
from bolts.sinks.templates import Template
from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError, Unavailable
from topology.api.tuples import Rows
from topology.connect.amqp.broker import Broker
from topology.connect.amqp.declarations import LONGEST_NAME, ensure_queue, require_name
from topology.connect.settings import expand

if TYPE_CHECKING:
    from topology.connect.amqp.link import Link

_PERSISTENT = 2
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
        self._outlet: _Outlet | None = None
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

    def _open_outlet(self) -> "_Outlet":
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
            return _Outlet(link, exchange, content_type, declares_queue=bool(self._queue))
        except BaseException:
            link.close()
            raise


class _Outlet:
    """Publishes on one link without waiting between messages, and matches the broker's answers to them."""

    def __init__(
        self, link: "Link", exchange: str, content_type: str | None, *, declares_queue: bool
    ) -> None:
        from pika import BasicProperties

        self.link = link
        self._exchange = exchange
        self._declares_queue = declares_queue
        self._is_queue_gone = False
        self._properties = BasicProperties(content_type, delivery_mode=_PERSISTENT)
        self._unanswered: set[Message] = set()
        self._by_number: dict[int, Message] = {}
        self._published = 0
        self._returned: Counter[tuple[str, bytes]] = Counter()
        link.post(link.channel.add_on_return_callback, self._note_return)
        link.ask(link.channel.confirm_delivery, self._note_answer)

    def send(self, messages: Sequence[Message], *, outwait_alarm: bool) -> None:
        """What an alarm holds up is still on its way at the next call, and is not published again."""
        link = self.link
        if not link.alarm:
            fresh = [message for message in messages if message not in self._unanswered and message.is_open]
            for message in fresh:
                message.stage = Stage.SENT
            self._unanswered.update(fresh)
            link.post(self._publish, fresh)
        link.wait_until(lambda: not self._unanswered or (bool(link.alarm) and not outwait_alarm))
        if self._is_queue_gone and not self._unanswered:
            link.give_up(ConnectionError("the queue was deleted"))  # The next link declares it again.
            raise Unavailable("the queue was deleted, and will be created again.")
        if any(message.is_open for message in messages):
            raise Unavailable(
                f"the broker takes no messages while it is {link.alarm}."
                if link.alarm
                else "the broker turned messages away. A queue is full or has failed."
            )

    # On the link's thread.

    def _publish(self, messages: Sequence[Message]) -> None:
        publish = self.link.channel.basic_publish
        for message in messages:
            self._published += 1
            self._by_number[self._published] = message
            publish(self._exchange, message.address, message.body, self._properties, mandatory=True)

    def _note_return(self, _: object, method: Any, __: object, body: bytes) -> None:
        """A returned message has no number. It comes before its confirmation, which it also gets."""
        self._returned[method.routing_key, body] += 1

    def _note_answer(self, frame: Any) -> None:
        last, is_taken = frame.method.delivery_tag, frame.method.NAME == "Basic.Ack"
        numbers = list(takewhile(last.__ge__, self._by_number)) if frame.method.multiple else [last]
        for message in map(self._by_number.pop, numbers):
            if self._returned and self._was_returned(message):
                self._take_back(message)
            elif is_taken:
                message.stage = Stage.CONFIRMED
            self._unanswered.discard(message)
        if not self._unanswered:
            self.link.notify()

    def _take_back(self, message: Message) -> None:
        if self._declares_queue:
            message.stage, self._is_queue_gone = Stage.UNSENT, True
        else:
            message.refuse(f"no queue takes the routing key {message.address!r} from {self._exchange!r}.")

    def _was_returned(self, message: Message) -> bool:
        if (key := (message.address, message.body)) not in self._returned:
            return False
        self._returned[key] -= 1
        if not self._returned[key]:
            del self._returned[key]
        return True
