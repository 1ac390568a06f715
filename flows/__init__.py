"""Prefect flows: the order of the tasks, and the server that they report to."""

import os

# Prefect reads this as it is imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
