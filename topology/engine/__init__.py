"""Tracking, routing and flow control, driven by messages and a clock. No I/O."""
