"""The verbs. Each imports what is slow to load only when it runs, so that `--help` and `status` are quick."""
