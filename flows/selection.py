"""The flow `featsift-select`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from prefect import get_run_logger
from prefect.runtime import flow_run

from featsift.execution.dask_setup import on_dask
from featsift.flows.connection import connected_flow
from featsift.flows.deployed import scheduled_date, standing_overrides
from featsift.pipeline.direct import run_stages
from featsift.pipeline.run import start_run
from featsift.schemas.manifest import location_of
from featsift.spec.overrides import as_mapping, lost_overrides
from featsift.spec.read import read_spec
from featsift.tasks.stages import as_tasks


@connected_flow("featsift-select")
def select(spec: str | Path | dict[str, Any], overrides: dict[str, Any] | list[str] | None = None) -> str:
    """Select a table's columns and publish the manifest. Returns the path of the run's own manifest.

    Args:
        spec: The path of a YAML spec, or the spec itself.
        overrides: Changes to the spec: dotted keys with values, or a list of KEY=VALUE.
    """
    for message in lost_overrides(overrides):
        get_run_logger().warning("%s", message)
    checked = read_spec(spec, as_mapping(standing_overrides()) | as_mapping(overrides))
    day = scheduled_date()
    with on_dask(checked.dask, _dask_client), start_run(checked, scheduled=day, flow_run_id=flow_run.id) as run:
        return location_of(run_stages(run, as_tasks()).manifest)


def _dask_client(address: str) -> AbstractContextManager[Any]:
    from featsift.flows.dask_runner import runner_client  # noqa: PLC0415

    return runner_client(address)
