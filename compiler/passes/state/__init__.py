"""TensorFlow's variables and tables: which write each read sees, and then a graph of plain values without them."""
