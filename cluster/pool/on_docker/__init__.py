"""`pool --on docker`: the pool's own host runs each worker in a container."""
