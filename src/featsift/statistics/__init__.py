"""Arithmetic on arrays: summaries that can be merged, and what follows from them. Nothing here sees a dataset."""
