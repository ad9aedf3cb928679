"""Finds the files that the checker reads, and keeps an incremental index of them."""
