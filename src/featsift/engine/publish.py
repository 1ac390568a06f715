"""The publish task: write the features and the run's manifest, and publish it if the gates allow."""

from featsift.engine.run import Run
from featsift.errors import GateError, counted, quoted
from featsift.progress import working
from featsift.schemas.manifest import Manifest, location_of


def publish(run: Run) -> Manifest:
    """Returns the run's own manifest."""
    with working("writing features", 0):
        run.ledger.artifacts["features"] = run.folder.write_table("features.parquet", run.features())
    manifest = run.folder.write_manifest(run.ledger.manifest())
    run.worth_keeping = True
    least = run.spec.gates.min_features
    if len(manifest.outputs) < least:
        step = next((step.id for step in manifest.steps if len(step.op.produces) < least), "validate")
        raise GateError(
            f"step {quoted(step)} left {counted(len(manifest.outputs), 'column')}, and gates.min_features is {least}. "
            f"Nothing was published. The run is kept at {quoted(location_of(manifest))}."
        )
    run.folder.publish(manifest)
    return manifest
