"""The journal: each run's events in SQLite, and the state that is computed from them."""
