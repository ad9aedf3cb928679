"""The MCP server through which the user's own assistant drives runs."""
