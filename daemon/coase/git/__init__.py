"""Reads git objects through libgit2, writes them as packs, and runs the git program."""
