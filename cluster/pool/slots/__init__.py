"""Where a host runs its workers."""
