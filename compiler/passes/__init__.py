"""The pass driver, and one module per pass."""
