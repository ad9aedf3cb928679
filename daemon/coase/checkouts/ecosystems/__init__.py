"""Everything Coase knows about each language and build tool, in one module each."""
