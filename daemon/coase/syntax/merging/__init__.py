"""Three-way merging of one file's content: by line, then by syntax tree."""
