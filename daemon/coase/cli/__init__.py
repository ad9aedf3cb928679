"""The `coase` command: the only code that prints."""
