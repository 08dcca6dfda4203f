"""What a dry run reads: copies of the messages at the head of a queue, which are handed back at once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pika.spec import Basic

from spouts.amqp.deliveries import MOST_BYTES, Deliveries

if TYPE_CHECKING:
    from topology.connect.amqp.link import Link

SAMPLE_SIZE = 1000


def read_sample(link: Link, queue: str, sample: Deliveries) -> None:
    """Closing the link hands them back. It makes no consumer, so an auto-delete queue stays."""
    channel = link.channel

    def fetch(callback: Callable[[None], None]) -> None:
        def keep(_: object, *message: Any) -> None:
            sample.add(*message)
            if len(sample) < SAMPLE_SIZE and sample.size < MOST_BYTES:
                channel.basic_get(queue, keep)
            else:
                callback(None)

        channel.add_callback(lambda _: callback(None), [Basic.GetEmpty])
        channel.basic_get(queue, keep)

    link.ask(fetch)
