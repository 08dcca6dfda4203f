"""One connection with one channel. It has a thread of its own, so heartbeats go on while its task waits."""

import threading
from collections.abc import Callable
from typing import Any

from pika import ConnectionParameters, SelectConnection
from pika.channel import Channel
from pika.exceptions import ChannelClosedByBroker

from topology.api.errors import BadSetting, Unavailable
from topology.connect.amqp.diagnosis import diagnose
from topology.connect.amqp.frames import DeliveryReader, OnDelivery

_PATIENCE = 10.0
"""Seconds without a byte to or from the broker, while it owes an answer, after which it counts as down."""
_FAREWELL = 2.0


class Link:
    """Calls of `channel` go through `post` or `ask`, since pika may be used only on the link's thread.

    A broken link stays broken. Its owner closes it and makes another.
    """

    channel: Channel

    def __init__(self, parameters: ConnectionParameters) -> None:
        self.alarm: str | None = None
        """Why the broker has stopped reading what this link publishes."""
        self._address = f"{parameters.host}:{parameters.port}"
        self._error: BaseException | None = None
        self._changed = threading.Condition()
        self._connection = connection = SelectConnection(parameters, self.notify, self._end, self._end)
        connection.add_on_connection_blocked_callback(lambda _, it: self._set_alarm(str(it.method.reason)))
        connection.add_on_connection_unblocked_callback(lambda *_: self._set_alarm(None))
        self._thread = threading.Thread(target=self._run, name=f"amqp {self._address}", daemon=True)
        self._thread.start()
        try:
            self.wait_until(lambda: connection.is_open)
            self.ask(self._open_channel)
        except BaseException:
            self.close()
            raise

    @property
    def fault(self) -> BadSetting | Unavailable | None:
        return diagnose(self._error, self._address) if self._error else None

    def post(self, call: Callable[..., object], *arguments: Any, **options: Any) -> None:
        """Has the link's thread make the call, after earlier ones, unless the link is broken by then."""

        def run() -> None:
            try:
                if not self._error:
                    call(*arguments, **options)
            except Exception as error:
                self.give_up(error)

        if not self._error:
            self._connection.ioloop.add_callback_threadsafe(run)

    def ask(self, call: Callable[..., object], *arguments: Any, **options: Any) -> Any:
        """Posts a call that takes a `callback`, and returns what that is given."""
        answers = []

        def note(answer: object) -> None:
            answers.append(answer)
            self.notify()

        self.post(call, *arguments, **options, callback=note)
        self.wait_until(lambda: bool(answers))
        return answers[0]

    def probe(self, call: Callable[..., object], *arguments: Any, **options: Any) -> str | None:
        """Asks, and returns the broker's objection. One costs the channel, so `channel` is then new."""
        try:
            self.ask(call, *arguments, **options)
        except BadSetting, Unavailable:
            if not isinstance(objection := self._error, ChannelClosedByBroker):
                raise
            self._error = None
            self.ask(self._open_channel)
            return objection.reply_text
        return None

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        """Raises the fault, if that comes first. Whatever changes the condition calls `notify`."""
        with self._changed:
            while True:
                traffic = self._traffic()
                self._changed.wait_for(lambda: is_done() or self._error, _PATIENCE)
                if is_done():
                    return
                if fault := self.fault:
                    raise fault
                if traffic == self._traffic() and not self.alarm:
                    self.give_up(TimeoutError(f"it has not answered for {_PATIENCE:.0f} s"))

    def notify(self, *_: object) -> None:
        with self._changed:
            self._changed.notify_all()

    def give_up(self, error: BaseException) -> None:
        self._error = self._error or error
        self.notify()

    def close(self) -> None:
        """What was posted leaves first. The broker then takes back whatever is not acked."""
        for ending in (self._say_goodbye, self._hang_up):
            if self._thread.is_alive():
                self._connection.ioloop.add_callback_threadsafe(ending)
                self._thread.join(_FAREWELL)
        if not self._thread.is_alive():
            self._connection.ioloop.close()

    def _traffic(self) -> tuple[int, int]:
        """The bytes received, and those yet to leave. pika's `bytes_sent` counts what it has only queued."""
        transport = self._connection._transport
        return self._connection.bytes_received, transport.get_write_buffer_size() if transport else 0

    # On the link's thread.

    def divert_deliveries(self, on_delivery: OnDelivery) -> None:
        """They then come here, and not to a consumer's callback. pika has no public hook for its input."""
        connection = self._connection
        largest_body = connection.params.max_inbound_message_body_size
        reader = DeliveryReader(on_delivery, connection._on_data_available, largest_body)

        def receive(data: bytes) -> None:
            connection.bytes_received += len(data)  # It is how pika knows that the broker is alive.
            reader.feed(data)

        reader.feed(bytes(connection._frame_buffer))
        connection._frame_buffer.clear()
        vars(connection)["_on_data_available"] = receive

    def _run(self) -> None:
        try:
            self._connection.ioloop.start()
        except Exception as error:
            self.give_up(error)

    def _open_channel(self, callback: Callable[[Channel], None]) -> None:
        self.channel = self._connection.channel(on_open_callback=callback)
        self.channel.add_on_close_callback(lambda _, reason: self.give_up(reason))

    def _set_alarm(self, reason: str | None) -> None:
        self.alarm = reason
        self.notify()

    def _say_goodbye(self) -> None:
        if not (self._connection.is_closing or self._connection.is_closed):
            self._connection.close()

    def _hang_up(self) -> None:
        # pika has no public way to drop a peer that will not answer.
        self._connection._terminate_stream(TimeoutError())

    def _end(self, _: object, reason: BaseException) -> None:
        self.give_up(reason)
        self._connection.ioloop.stop()
