"""What spouts and sinks share: settings, secrets, positions and SQL dialects."""
