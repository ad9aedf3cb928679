"""Runs: who works on what, how work lands, and what counts as verified."""
