"""Divides work into tasks, in each mode, and decides when the work is complete."""
