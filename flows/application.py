"""The flow `featsift-apply`."""

from pathlib import Path

from featsift.flows.connection import connected_flow
from featsift.flows.deployed import scheduled_date
from featsift.tasks.replay import replay


@connected_flow("featsift-apply")
def apply(manifest: str | Path, data: str | Path, output: str | Path) -> str:
    """Replay a manifest on new data. Returns the path of the file written.

    Args:
        manifest: A manifest file. OUTPUT/manifest.json is always the newest published one.
        data: The table. {date} is the run's scheduled date.
        output: The Parquet file to write. {date} is the run's scheduled date.
    """
    day = scheduled_date().isoformat()
    return replay(str(manifest), str(data).replace("{date}", day), str(output).replace("{date}", day))
