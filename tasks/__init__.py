"""Prefect tasks: thin shells around the engine."""
