"""Tables declared in JSON, and filled from a stream of messages."""
