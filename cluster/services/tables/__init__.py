"""Fills tables from one source, as a file and the HTTP API declare them."""
