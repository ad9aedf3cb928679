"""Compares models and modes by building one spec and grading it on tests that no agent sees."""
