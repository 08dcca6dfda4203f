"""The coordinator, and the hosts that run workers for it."""
