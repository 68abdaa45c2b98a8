"""One module per command, each holding a command of its own name."""
