"""Plain git objects, read through libgit2 and written a batch to a pack."""
