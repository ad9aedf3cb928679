"""The agent loop that every role runs, and the tools for files and commands."""
