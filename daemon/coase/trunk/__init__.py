"""Drafts, and the one writer that merges, gates and lands them."""
