"""Prefect flows: the order of the tasks, and the server that they report to."""

from featsift.flows.environment import without_telemetry

# Prefect sends telemetry when it is first imported.
with without_telemetry():
    import prefect  # noqa: F401
