"""Makes the test runners that a check calls report each test, and reads their reports."""
