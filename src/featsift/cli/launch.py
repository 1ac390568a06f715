"""Flows as the command line runs them."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from featsift.execution.dask_setup import check_dask
from featsift.schemas.manifest import Manifest, read_manifest
from featsift.spec.read import Overrides, absolute, as_mapping, read_spec


def launch(spec: str | dict[str, Any], overrides: Overrides | None = None) -> Manifest:
    """Run `featsift-select`, and return the run's own manifest."""
    parameters = select_parameters(spec, overrides)
    from prefect.settings import get_current_settings

    from featsift.flows.connection import connected

    ui = get_current_settings().ui_url
    with stopping_on_sigterm(), connected(meanwhile=lambda: import_module("featsift.flows.selection")):
        from featsift.flows.selection import select

        with _quiet_console():
            state = select(**parameters, return_state=True)
        where = f"{ui}/runs/flow-run/" if ui else ""
        print(f"Prefect flow run {where}{state.state_details.flow_run_id}: {state.name}", file=sys.stderr)
        return read_manifest(state.result())


def announce_published(manifest: Manifest) -> None:
    """Emit `featsift.published` for a run that was published by hand."""
    from prefect.events.worker import EventsWorker

    from featsift.flows.connection import PATIENCE_SECONDS, connected
    from featsift.tasks.event import emit_published

    with connected():
        emit_published(manifest)
        EventsWorker.drain_all(timeout=PATIENCE_SECONDS, at_exit=False)


def select_parameters(spec: str | dict[str, Any], overrides: Overrides | None) -> dict[str, Any]:
    """The flow's parameters. A bad spec is refused here, before any server starts."""
    checked = read_spec(spec, overrides)
    check_dask(checked.dask)
    if isinstance(spec, str) and not Path(spec := absolute(spec)).is_file():
        # A pipe cannot be read a second time.
        return {"spec": checked.model_dump(mode="json", by_alias=True, exclude_unset=True)}
    return {"spec": spec, "overrides": as_mapping(overrides)}


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _quiet_console() -> Iterator[None]:
    """The run's logs go to Prefect. The terminal has its own progress and summary, unless a level was set."""
    from prefect.settings import get_current_settings

    from featsift.tasks.policy import RUN_LOGGERS

    loggers = [logging.getLogger(name) for name in (*RUN_LOGGERS, "prefect.task_runner")]
    for logger in loggers:
        logger.propagate = "level" in get_current_settings().logging.model_fields_set
    try:
        yield
    finally:
        for logger in loggers:
            logger.propagate = True
