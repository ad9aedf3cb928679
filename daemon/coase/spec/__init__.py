"""Loads a spec from files, splits it into sections, and outlines and compares them."""
