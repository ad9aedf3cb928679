"""Lays out a run's status as lines for a terminal."""
