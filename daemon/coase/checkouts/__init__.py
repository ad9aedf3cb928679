"""Runs commands on drafts in real folders, each with its own environment and sandbox."""
