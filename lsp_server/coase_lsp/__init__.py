"""The Coase language server."""
