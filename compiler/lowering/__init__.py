"""From a compiled graph to the jobs that the executor runs."""
