"""Real directories for commands: the pool, their environments and the sandbox."""
