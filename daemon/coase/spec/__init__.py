"""A spec: read from files, cut into sections, outlined and compared."""
