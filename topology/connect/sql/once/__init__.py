"""Exactly once: which tuples a table has had is stored beside it, in the transaction of their rows."""
