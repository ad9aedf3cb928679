"""Running an agent in an external harness, over the Agent Client Protocol."""
