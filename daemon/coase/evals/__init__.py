"""Comparisons of models and modes, on tests that no agent sees."""
