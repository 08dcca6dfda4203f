"""Vertica, through vertica-python and COPY."""
