"""A run as its user sees it: where it began, the branch that follows it, and taking its work."""
