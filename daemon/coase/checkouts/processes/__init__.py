"""The child processes that own checkouts and run their commands."""
