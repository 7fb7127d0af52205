"""A model taken through the passes, with every stage kept: what the page and the command line both use."""
