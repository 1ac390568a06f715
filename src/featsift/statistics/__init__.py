"""Batches in, small mergeable statistics out."""
