"""The one agent loop, and the tools for files and commands. A role reaches it as data."""
