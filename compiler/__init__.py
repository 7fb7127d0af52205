"""The compiler and runtime: a library that knows nothing of drawing or Dash."""
