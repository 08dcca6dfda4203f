"""Payloads in, typed fields out. `parser`, `schema`, `text` and `times` serve every format."""
