"""Restricts the files and the network that a command can reach."""
