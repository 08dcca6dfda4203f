"""Runs compiled rules over records, free of any bolt."""
