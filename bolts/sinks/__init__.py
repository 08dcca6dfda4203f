"""Bolts that store tuples, and pass each on once it is stored."""
