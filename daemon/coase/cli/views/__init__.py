"""A run, put into lines for a person to read."""
