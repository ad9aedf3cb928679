"""The full-screen view of a run. Only this package uses textual."""
