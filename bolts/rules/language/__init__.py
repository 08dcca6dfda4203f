"""From the text of a rule to Python functions that run it a batch at a time."""
