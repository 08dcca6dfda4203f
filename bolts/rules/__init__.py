"""SQL rules over streams of messages."""
