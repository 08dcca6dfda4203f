"""The common forms of Go's templates. What an author wrote and what a message holds are kept apart."""
