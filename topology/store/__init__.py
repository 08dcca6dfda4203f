"""What outlasts a process: positions, dead letters and a pool's records."""
