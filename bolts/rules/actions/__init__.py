"""Where rules' results go: eKuiper's actions, on the built-in sinks, each behind a durable backlog."""
