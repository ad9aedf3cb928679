"""All of tree-sitter: grammars, comments, syntax errors, outlines and merging."""
