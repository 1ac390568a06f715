"""Summaries of rows that can be merged, and the linear algebra on them."""
