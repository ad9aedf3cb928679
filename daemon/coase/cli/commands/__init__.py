"""One module per command, exposing `command`. The one-request commands share `steering`."""
