"""Calls to language models: what is sent, what it may cost, and what happens when it fails."""
