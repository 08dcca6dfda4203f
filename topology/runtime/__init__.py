"""Runs the tasks of one worker, given a transport, a store and a clock."""
