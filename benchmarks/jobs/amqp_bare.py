"""pika alone, with no thread: it receives, acks by the thousand, and does nothing with the payloads."""

import pika
from amqp_watch import AMQP, QUEUE, Watch

ACK_EVERY = 1000
watch = Watch()


def receive(channel, method, properties, body):
    if method.delivery_tag % ACK_EVERY == 0:
        channel.basic_ack(method.delivery_tag, multiple=True)
        watch.count(ACK_EVERY)


def consume(channel):
    watch.start()
    channel.basic_qos(prefetch_count=20_000)
    channel.basic_consume(QUEUE, receive)


pika.SelectConnection(
    pika.URLParameters(AMQP), lambda it: it.channel(on_open_callback=consume)
).ioloop.start()
