"""Ready-made steps and sinks."""
