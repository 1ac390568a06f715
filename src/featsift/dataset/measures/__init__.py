"""Passes over a dataset that measure its columns. The arithmetic that needs no dataset is in `statistics`."""
