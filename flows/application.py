"""The flow `featsift-apply`."""

from pathlib import Path
from typing import Any

from featsift.execution.dask_setup import dask_setting, on_dask
from featsift.flows.connection import connected_flow
from featsift.flows.deployed import scheduled_date
from featsift.spec.dates import dated
from featsift.tasks.replay import replay


@connected_flow("featsift-apply")
def apply(
    manifest: str | Path,
    data: str | Path | dict[str, Any],
    output: str | Path,
    checks: str | Path | None = None,
    strict: bool = False,
    dask: int | str | None = None,
    force: bool = False,
) -> str:
    """Replay a manifest on new data. Returns the path of the file written.

    Args:
        manifest: A manifest file. OUTPUT/manifest.json is always the newest published one.
        data: The table: a path, or a mapping as under a spec's input, such as database and query. {date}
            is the run's scheduled date.
        output: The Parquet or CSV file to write. {date} is the run's scheduled date.
        checks: A JSON file to write the warnings about the new data to. {date} is the run's scheduled date.
        strict: On any warning, write no features and end as held.
        dask: A count of local Dask workers, or a scheduler's address.
        force: Write the features even if the new data is broken.
    """
    day = scheduled_date().isoformat()
    report = None if checks is None else dated(str(checks), day)
    source = data if isinstance(data, dict) else {"path": str(data)}
    with on_dask(dask_setting(dask)):
        state = replay(str(manifest), source, dated(str(output), day), report, strict, force, day, return_state=True)
    # Asking a held task for its result raises its GateError, which holds the flow too.
    return str(state.result())
