"""A replay as SQL. It is built as a syntax tree, so that names and levels can only ever be text."""
