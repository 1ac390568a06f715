"""The kinds of target. Each file holds one kind, with its loss."""
