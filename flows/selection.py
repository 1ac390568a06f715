"""The flow `featsift-select`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from prefect.runtime import flow_run
from prefect.utilities.annotations import quote

from featsift.errors import GateError
from featsift.execution.dask_setup import on_dask
from featsift.flows.connection import connected_flow
from featsift.flows.deployed import scheduled_date, standing_overrides
from featsift.pipeline.run import Run
from featsift.spec.read import as_mapping, read_spec
from featsift.tasks import stages
from featsift.tasks.summary import post_summary


@connected_flow("featsift-select")
def select(spec: str | Path | dict[str, Any], overrides: dict[str, Any] | list[str] | None = None) -> str:
    """Select a table's columns and publish the manifest. Returns the path of the run's own manifest.

    Args:
        spec: The path of a YAML spec, or the spec itself.
        overrides: Changes to the spec: dotted keys with values, or a list of KEY=VALUE.
    """
    checked = read_spec(spec, as_mapping(standing_overrides()) | as_mapping(overrides))
    with on_dask(checked.dask, _dask_client), Run(checked, scheduled=scheduled_date(), flow_run_id=flow_run.id) as run:
        try:
            manifest = _in_order(run)
        except GateError as error:
            post_summary(run.builder.manifest(), f"Held back: {error}")
            raise
        post_summary(run.builder.manifest(), f"{'Published' if run.was_published else 'Overtaken'}: {manifest}")
        return manifest


@contextmanager
def _dask_client(address: str) -> Iterator[Any]:
    """Tasks stay in this process, where the run's state is. Their partitions and folds go to the runner's client."""
    from prefect_dask.task_runners import DaskTaskRunner

    with DaskTaskRunner(address=address) as runner:
        yield runner.client


def _in_order(run: Run) -> str:
    handle = cast(Run, quote(run))
    # `wait_for` draws the arrows between the tasks in the UI.
    last: Any = stages.load(handle)
    last = stages.validate(handle, wait_for=[last])
    for index, step in enumerate(run.steps):
        if run.data.columns:
            last = stages.steps[step.family].with_options(task_run_name=step.name)(handle, index, wait_for=[last])
    if run.spec.evaluate:
        last = stages.evaluate(handle, wait_for=[last])
    return stages.publish(handle, wait_for=[last])
