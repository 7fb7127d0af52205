"""All that a person sees: the drawings, the page and the command line."""
