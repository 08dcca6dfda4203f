"""Windows, aggregates and joins. The bolts are thin: the logic is in cores that take columns and a time."""
