"""A user's project: finding its topology, and shipping its files."""
