"""Definitions that users post to a pool, turned into topologies that change while they run."""
