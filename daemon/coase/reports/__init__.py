"""Accounts of a run, made from its state."""
