"""Keeps many agents consistent, with decisions, megafile splits, the Field Guide and messages."""
