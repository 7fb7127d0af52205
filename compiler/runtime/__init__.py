"""The executor, and the inputs and outputs of a run."""
