"""`pool --on ray`: each slot is a Ray actor, which joins the pool as a host."""
