"""Tasks that commit what they have seen, their state and their emits together."""
