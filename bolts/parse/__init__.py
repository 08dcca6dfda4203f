"""Payloads in, typed fields out. `schema`, `text` and `times` know nothing of JSON."""
