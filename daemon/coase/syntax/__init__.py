"""Everything that uses tree-sitter: grammars, comments, syntax errors, outlines and merging."""
