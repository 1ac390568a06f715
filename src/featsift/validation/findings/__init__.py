"""Warnings about data that would mislead a selection. Each file looks for one kind of trouble."""
