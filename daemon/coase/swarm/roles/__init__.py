"""What each kind of agent is told, and can do."""
