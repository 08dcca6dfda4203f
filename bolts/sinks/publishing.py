"""The base of sinks that send a message per tuple, and ack it when the far side has confirmed."""

from collections.abc import Sequence
from enum import Enum
from operator import attrgetter

import msgspec

from bolts.sinks.payloads import field_bodies, is_wrapped, json_bodies
from bolts.sinks.templates import Template
from topology.api.components import BatchBolt, Outputs
from topology.api.config import Guarantee
from topology.api.context import Context
from topology.api.errors import OUTAGES, STOPS, BadRecord, GraphError, Unavailable, suggest
from topology.api.secrets import redact
from topology.api.tuples import Batch, Rows, Stream

_CONTENT = attrgetter("body", "address", "key")
_IN_DOUBT = "it may or may not have arrived, so at most once it is not repeated"


class Stage(Enum):
    UNSENT = "unsent"
    """The far side is known not to have it."""
    HELD = "held"
    """The client keeps it, and will get it across once, however often it must reconnect."""
    SENT = "sent"
    """It may have arrived."""
    CONFIRMED = "confirmed"


class Message(msgspec.Struct, eq=False):
    """One tuple on its way out. `send` keeps its `stage` true, from any thread."""

    body: bytes
    address: str
    """The topic, routing key or URL."""
    key: bytes | None = None
    stage: Stage = Stage.UNSENT
    error: Exception | None = None
    """Why its tuple fails. It is then not sent again."""

    def refuse(self, reason: str) -> None:
        """Makes its tuple a dead letter."""
        self.error = BadRecord(reason)

    @property
    def is_open(self) -> bool:
        return self.stage is not Stage.CONFIRMED and self.error is None


class Publisher(BatchBolt):
    """A subclass has `connect`, `send` and `disconnect`, none of which is called in a dry run.

    A confirmed tuple is emitted as it came. After an outage, only unconfirmed messages are sent again.
    At most once, only those that never left are, and the doubtful ones become dead letters.
    """

    forwards = True
    repeats_writes = True
    batch_seconds = 0.005

    def __init__(self, address: Template, payload: str | None) -> None:
        if not isinstance(payload, str | None):
            raise GraphError(f'{type(self).__name__}: payload names one field, as in payload="value".')
        self._address = address
        self._payload = payload
        self._interrupted: list[Message] = []
        """Those that met an outage. The engine starts the next batch with their tuples."""

    def connect(self, context: Context) -> None:
        """Finds wrong settings now, if it can. After `Unavailable` it is called again."""
        raise NotImplementedError

    def send(self, messages: Sequence[Message]) -> None:
        """Sends them in order, and waits until each is confirmed or refused.

        A message is marked SENT before it can leave. On an outage this raises `Unavailable`, and the next
        call, which gets the messages that are still open, reconnects.
        """
        raise NotImplementedError

    def disconnect(self) -> None:
        raise NotImplementedError

    def fields_read(self) -> list[str]:
        return [*self._address.fields, *([] if self._payload is None else [self._payload])]

    def messages_of(self, rows: Rows) -> list[Message]:
        """Extend it to refuse what the far side cannot take, so that a dry run shows that too."""
        bodies, errors = json_bodies(rows) if self._payload is None else field_bodies(rows, self._payload)
        addresses, misaddressed = self._address.fill(rows)
        messages = list(map(Message, bodies, addresses, strict=True))
        for at, error in (errors | misaddressed).items():
            messages[at].error = error
        return messages

    def describe(self, message: Message) -> str:
        """Where it goes, for a dry run to print."""
        return message.address

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            for field in self.fields_read():
                if field not in stream.fields and not is_wrapped(stream):
                    raise GraphError(
                        f"it reads the field {field!r}, which {stream.source!r} does not emit. "
                        f"{suggest(field, stream.fields)}"
                    )
        return super().declare_outputs(inputs)

    def prepare(self, context: Context) -> None:
        self._is_dry = context.dry_run
        self._may_repeat = context.config.guarantee is not Guarantee.AT_MOST_ONCE
        self._address.expanded()  # An unset variable stops the job before anything is read.
        if not self._is_dry:
            self.connect(context)

    def execute_batch(self, batch: Batch) -> None:
        messages = [message for part in batch.parts for message in self.messages_of(part)]
        for at, (earlier, message) in enumerate(zip(self._interrupted, messages, strict=False)):
            if _CONTENT(earlier) == _CONTENT(message):
                messages[at] = earlier
                if not self._may_repeat and earlier.stage is Stage.SENT:
                    earlier.refuse(f"{_IN_DOUBT}: the client gave it up during an outage.")
        outage = self._attempt([message for message in messages if message.is_open])
        self._interrupted = []
        for at, message in enumerate(messages):
            if message.stage is not Stage.CONFIRMED:
                self.fail(batch[at], error := message.error or outage)
                if error is outage:
                    self._interrupted.append(message)

    def cleanup(self) -> None:
        if not self._is_dry:
            self.disconnect()

    def _attempt(self, messages: Sequence[Message]) -> Unavailable:
        """Returns the outage with which to fail those that stay open. Either guarantee retries it."""
        cause: Exception = Unavailable("the message was not confirmed.")
        try:
            if messages:
                self._print(messages) if self._is_dry else self.send(messages)
        except STOPS:
            raise
        except Exception as error:  # If it escaped, the engine would send each half of the batch again.
            cause = error
        for message in messages:
            if not message.is_open:
                continue
            if not isinstance(cause, OUTAGES):
                message.error = cause
            elif not self._may_repeat and message.stage is Stage.SENT:
                message.refuse(f"{_IN_DOUBT}: {cause}")
        return Unavailable(str(cause), nothing_written=not self._may_repeat)

    def _print(self, messages: Sequence[Message]) -> None:
        for message in messages:
            line = f"{self.describe(message)}: {message.body.decode(errors='backslashreplace')}\n"
            print(redact(line), end="", flush=True)
            message.stage = Stage.CONFIRMED
