"""Decisions, the markers that cite them, and the rules between the two. Nothing here does I/O."""
