"""Gets messages into RabbitMQ over one link. It is imported on use, since pika is an extra."""

import sys
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from pika import BasicProperties

from bolts.sinks.publishing import Message, Stage
from topology.api.errors import Unavailable
from topology.connect.amqp.link import Link

_PERSISTENT = 2


class Outlet:
    """Publishes on one link without waiting between messages, and matches the broker's answers to them."""

    def __init__(self, link: Link, exchange: str, content_type: str | None, *, declares_queue: bool) -> None:
        self.link = link
        self._exchange = exchange
        self._declares_queue = declares_queue
        self._is_queue_gone = False
        self._properties = BasicProperties(content_type, delivery_mode=_PERSISTENT)
        self._unanswered: set[Message] = set()
        self._by_number: dict[int, Message] = {}
        self._published = 0
        self._window = sys.maxsize
        self._returned: Counter[tuple[str, bytes]] = Counter()
        link.post(link.channel.add_on_return_callback, self._note_return)
        link.ask(link.channel.confirm_delivery, self._note_answer)

    def send(self, messages: Sequence[Message], *, outwait_alarm: bool) -> None:
        """When one queue turns a message away, the others keep their copies, and each try adds one more.

        So after a refusal one message goes alone, and then twice as many at a time for as long as all pass.
        """
        while messages:
            lot, messages = messages[: self._window], messages[self._window :]
            self._send_lot(lot, outwait_alarm)
            self._window = max(self._window, 2 * len(lot))

    def _send_lot(self, messages: Sequence[Message], outwait_alarm: bool) -> None:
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
            else:
                self._window = 1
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
