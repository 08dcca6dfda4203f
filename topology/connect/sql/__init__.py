"""SQL tables. `writer` and `reader` hold the logic, and each database is a dialect of `database`."""
