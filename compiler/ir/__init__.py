"""The intermediate representation: one flat set of tables for a graph and all graphs nested in it."""
