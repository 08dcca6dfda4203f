"""What the AMQP spout and sink share. `link`, `frames` and `diagnosis` need pika to be imported."""
