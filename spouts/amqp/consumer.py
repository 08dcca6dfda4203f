"""Reads a queue over one link. Delivery tags mean nothing beyond it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from spouts.amqp.deliveries import Deliveries, Taken
from spouts.amqp.window import Window
from topology.api.context import Context
from topology.connect.progress import Offsets, Progress

if TYPE_CHECKING:
    from topology.connect.amqp.link import Link


class Consumer:
    """It subscribes at the first `take`, so a job with no room holds no messages and runs no timeout."""

    def __init__(self, link: Link, queue: str, prefetch: int | None, context: Context) -> None:
        self.link = link
        self._queue = queue
        self._context = context
        self._deliveries = Deliveries(context.wake)
        self._window = Window(prefetch)
        self._progress = Progress(1)
        self._consumer_tag: str | None = None
        link.post(self._listen)

    @property
    def is_at_limit(self) -> bool:
        return self._window.is_full and self._window.due_size == self._window.size

    def take(self, limit: int) -> Taken | None:
        deliveries, window = self._deliveries, self._window
        if taken := deliveries.take(limit):
            window.took(taken.tags, taken.size, self._context.clock())
            self._progress.emitted(taken.tags, int(taken.tags[-1]) + 1)
        # In this order, since nothing more is added once one has spilled.
        elif deliveries.spilled and not deliveries:
            self._subscribe(1)
            self.link.ask(self._give_back)
        elif window.due_size != window.size:
            self._subscribe(window.due_size)
        return taken

    def ack(self, tags: Offsets) -> None:
        self._progress.finished(tags)
        self._window.released(tags)
        # One ack covers all before the first unfinished message. Those behind it need one each.
        is_before = tags < self._progress.position
        self.link.post(self._send_acks, int(tags[is_before].max(initial=0)), tags[~is_before].tolist())

    def confirm_acks(self) -> None:
        """An ack has no reply, but this question follows it through the channel and into the queue."""
        self.link.ask(self.link.channel.queue_declare, self._queue, passive=True)

    def measure_lag(self) -> None:
        self.link.post(self.link.channel.queue_declare, self._queue, passive=True, callback=self._note_lag)

    def _subscribe(self, prefetch: int) -> None:
        """The old consumer leaves after the new has come, or an auto-delete queue would go with it."""
        self._window.resize(prefetch)
        old, self._consumer_tag = self._consumer_tag, self._consume(prefetch)
        if old:
            self.link.ask(self.link.channel.basic_cancel, old)
            # A classic queue with a single active consumer sends the heir nothing until another subscribes.
            self.link.ask(self.link.channel.basic_cancel, self._consume(1))
        self._context.gauges["prefetch"] = prefetch

    def _consume(self, prefetch: int) -> str:
        self.link.ask(self.link.channel.basic_qos, prefetch_count=prefetch)
        answer = self.link.ask(self.link.channel.basic_consume, self._queue, lambda *_: None)  # Diverted.
        return str(answer.method.consumer_tag)

    # On the link's thread.

    def _listen(self) -> None:
        gone = ConnectionError(f"it cancelled the consumer of {self._queue!r}, which was deleted or moved")
        self.link.channel.add_on_cancel_callback(lambda _: self.link.give_up(gone))
        self.link.divert_deliveries(self._deliveries.add)

    def _send_acks(self, up_to: int, singles: list[int]) -> None:
        if up_to:
            self.link.channel.basic_ack(up_to, multiple=True)
        for tag in singles:
            self.link.channel.basic_ack(tag)

    def _give_back(self, callback: Callable[[None], None]) -> None:
        for tag in self._deliveries.spilled:
            self.link.channel.basic_nack(tag, requeue=True)
        self._deliveries.spilled.clear()
        callback(None)

    def _note_lag(self, answer: Any) -> None:
        self._context.gauges["lag"] = answer.method.message_count
