"""The pool, its workers and the command line."""
