"""Three-way merging of one file's content: by line, then by syntax tree. Start at `files`.

`forms` takes the encoding off. `diff`, `regions` and `lines` are the line merge. `trees` is the
syntax merge: `containers` and `entries` read a tree with the `tables`, `keys` pairs members across
versions, `order` arranges them and `layout` spaces them. `faults` judges the result of either
merge, and `seams` tells it when a line merge need not be parsed.
"""
