"""What can be known of a value without running the graph: its type, and the contents of small tensors."""
