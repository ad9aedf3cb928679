"""What the user can do. Each takes a session and a target, and may raise `CoaseError`."""
