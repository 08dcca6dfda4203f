"""What users write against: components, tuples, the builder and the graph. No I/O."""
