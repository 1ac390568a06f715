"""Flows as the command line runs them. Unlike the library, it may change logging."""

import logging
from importlib import import_module
from typing import Any

from prefect.settings import get_current_settings

from featsift.cli.terminal import note
from featsift.flows.connection import RUN_LOGGERS, connected, send_pending
from featsift.schemas.manifest import Manifest
from featsift.store.publish_log import LogEntry
from featsift.tasks.event import emit_published


def run_selection(parameters: dict[str, Any], quiet: bool) -> str:
    """Run `featsift-select`, and return the path of the run's own manifest."""
    settings = get_current_settings()
    # Importing the flow is slow, so it is done while the server starts.
    with connected(meanwhile=lambda: import_module("featsift.flows.selection")):
        from featsift.flows.selection import select  # noqa: PLC0415

        # The logs go to Prefect. The terminal has its own progress, and shows them only if a level was set.
        for name in (*RUN_LOGGERS, "prefect.task_runner"):
            logging.getLogger(name).propagate = "level" in settings.logging.model_fields_set
        state = select(**parameters, return_state=True)
        where = f"{settings.ui_url}/runs/flow-run/" if settings.ui_url else ""
        if not quiet:
            note(f"Prefect flow run {where}{state.state_details.flow_run_id}: {state.name}")
        return str(state.result())


def announce_published(manifest: Manifest, entry: LogEntry) -> None:
    """Emit `featsift.published` for a run that was published by hand."""
    with connected():
        emit_published(manifest, entry)
        send_pending()
