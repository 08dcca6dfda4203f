"""Streams and rules as eKuiper defines them. Each stream with a rule runs as one topology."""
