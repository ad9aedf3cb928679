"""What happened in each run, as events in SQLite, and the state that they add up to."""
