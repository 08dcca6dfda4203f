"""RabbitMQ as a source. `spout` ties the other modules together."""

from spouts.amqp.spout import AmqpSpout

__all__ = ["AmqpSpout"]
