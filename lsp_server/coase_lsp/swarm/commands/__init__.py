"""The editor's commands. Each takes a session and its arguments, and may raise `CoaseError`."""
