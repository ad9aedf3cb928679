"""How a client reaches the daemon: the messages, and a blocking client."""
