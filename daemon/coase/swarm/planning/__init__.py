"""How work is divided, and when it is complete."""
