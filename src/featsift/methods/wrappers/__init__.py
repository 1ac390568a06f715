"""Searches over sets of columns, each scored by a model."""
