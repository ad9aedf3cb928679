"""The files that the checker reads, and its incremental index of them."""
