"""Every user operation, once. The command line, MCP and the editor only bind to these."""
