"""The task that replays a manifest on new data."""

from typing import Any

from prefect import get_run_logger
from prefect.client.schemas.objects import State

from featsift.errors import GateError, counted, printable, quoted
from featsift.pipeline.apply import apply_to_file
from featsift.schemas.manifest import read_manifest
from featsift.spec.read import absolute
from featsift.tasks.policy import as_task, held


def _replay(
    manifest: str, data: dict[str, Any], output: str, checks: str | None, strict: bool, force: bool, day: str
) -> str | State[Any]:
    """Write the manifest's features of `data` to a Parquet or CSV file, and log the warnings about that data."""
    found = read_manifest(absolute(manifest))
    try:
        applied = apply_to_file(found, None, output, data, checks=checks, strict=strict, force=force, day=day)
    except GateError as error:
        get_run_logger().warning("Held back: %s", error)
        return held(error)
    for line in applied.shown():
        get_run_logger().warning("%s", printable(line))
    size = f"{counted(applied.rows, 'row')} of {counted(len(found.outputs), 'feature')}"
    get_run_logger().info("Wrote %s to %s, by run %s.", size, quoted(absolute(output)), quoted(found.run_id))
    return absolute(output)


replay = as_task("apply", _replay, io=True)
