"""Takes queues and exchanges as they are, and creates what is absent, durable."""

from typing import TYPE_CHECKING

from topology.api.errors import BadSetting, GraphError, Unavailable

if TYPE_CHECKING:
    from topology.connect.amqp.link import Link

LONGEST_NAME = 255
"""In bytes, for queues, exchanges and routing keys."""


def require_name(what: str, name: object) -> None:
    if not isinstance(name, str) or not 0 < len(name.encode()) <= LONGEST_NAME:
        raise GraphError(f"{what} must be a name of 1 to {LONGEST_NAME} bytes, not {name!r}.")


def ensure_queue(link: Link, queue: str) -> None:
    # For an empty name the broker makes one up. From another it drops line breaks, and pika misses the reply.
    if not queue or "\r" in queue or "\n" in queue:
        raise BadSetting(f"a queue's name cannot be empty or have a line break, and this one is {queue!r}.")
    # Declaring one that exists would need the right to configure it, and all its arguments.
    if objection := link.probe(link.channel.queue_declare, queue, passive=True):
        if objection.startswith("NOT_FOUND") and "no queue" not in objection:  # Its node is down.
            raise Unavailable(f"the broker says: {objection}")
        link.ask(link.channel.queue_declare, queue, durable=True)


def ensure_exchange(link: Link, exchange: str, kind: str, *, check_kind: bool) -> None:
    if link.probe(link.channel.exchange_declare, exchange, passive=True):
        link.ask(link.channel.exchange_declare, exchange, kind, durable=True)
    elif check_kind:
        # The type is the first thing that the broker compares. Its other objections do not matter.
        objection = link.probe(link.channel.exchange_declare, exchange, kind, durable=True)
        if objection and "inequivalent arg 'type'" in objection:
            raise BadSetting(f"{exchange!r} is not a {kind} exchange: {objection}")
