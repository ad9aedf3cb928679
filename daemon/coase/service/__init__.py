"""Answers one of an editor's enquiries from the journal and the repository, and exits."""
