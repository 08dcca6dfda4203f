"""Apache Cassandra. Only `client` and `diagnosis` import the driver."""
