"""The process that runs a share of one topology's tasks."""
