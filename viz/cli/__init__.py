"""The `passlens` command: one module per subcommand."""
