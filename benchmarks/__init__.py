"""Measurements. Run them with `make bench`, on an idle machine."""
