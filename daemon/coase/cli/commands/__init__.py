"""One module per command. Each exposes `command`, a function or a group."""
