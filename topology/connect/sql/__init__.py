"""Writing rows to SQL tables. `writer` holds the logic, and each database is a dialect of `database`."""
