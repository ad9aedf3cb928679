"""Runs an agent in an external harness, such as Claude Code, over the Agent Client Protocol."""
