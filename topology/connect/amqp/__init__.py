"""What the AMQP spout and sink share. Only `link` and `diagnosis` import pika."""
