"""The task that replays a manifest on new data."""

from prefect import get_run_logger

from featsift.errors import counted, quoted
from featsift.pipeline.apply import apply_to_file
from featsift.schemas.manifest import read_manifest
from featsift.spec.read import absolute
from featsift.tasks.policy import as_task


def _replay(manifest: str, data: str, output: str) -> str:
    """Write the manifest's features of `data` to a Parquet file."""
    found = read_manifest(absolute(manifest))
    rows = apply_to_file(found, data, output)
    size = f"{counted(rows, 'row')} of {counted(len(found.outputs), 'feature')}"
    get_run_logger().info("Wrote %s to %s, by run %s.", size, quoted(absolute(output)), quoted(found.run_id))
    return absolute(output)


replay = as_task("apply", _replay, io=True)
