"""The full-screen view of a run. All of textual."""
