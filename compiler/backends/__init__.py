"""What computes a node: one module per backend."""
