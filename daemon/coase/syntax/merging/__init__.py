"""Three-way merging of one file's content: by line, then by syntax tree. Start at `files`.

`file_format` normalizes encodings and line endings. `diff` and `regions` are the line merge.
`trees` is the syntax merge: `containers` and `entries` read a tree with the help of `dialect`,
and `order` matches members across versions and sorts them. `validation` checks the result of
either merge, and `prechecks` lets it skip parsing most line merges.
"""
