"""The honest score of a selection, its verdict, the frontier, what a column is worth, and `compare`."""
