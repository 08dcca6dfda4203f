"""The bolts that run many rules over one stream, and take new rules while they run."""
