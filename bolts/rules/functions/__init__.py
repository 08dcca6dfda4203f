"""The functions that a rule can call."""
