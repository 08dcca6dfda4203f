"""The ways of calling a bolt: per tuple, with manual acks, per batch and per column."""
