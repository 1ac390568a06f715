"""Prefect flows: the order of the tasks, and the server they run on."""
