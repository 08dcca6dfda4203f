"""What the parts of a pool say to each other, and the keys and sockets that carry it."""
