"""The engine's stages as Prefect tasks. Each logs what it did."""

from prefect import get_run_logger

from featsift.errors import counted, listed, printable, quoted
from featsift.inspection.summary import funnel
from featsift.pipeline.evaluate import evaluate as evaluate_run
from featsift.pipeline.load import load as load_run
from featsift.pipeline.publish import publish as publish_run
from featsift.pipeline.run import Run
from featsift.pipeline.step import run_step
from featsift.pipeline.validate import validate as validate_run
from featsift.schemas.manifest import Manifest, location_of
from featsift.tasks.event import emit_published
from featsift.tasks.policy import as_task
from featsift.tasks.summary import score_line

MOST_WARNINGS = 20


def _load(run: Run) -> str:
    """Open the table and settle the target."""
    manifest = load_run(run)
    size = f"{counted(manifest.input.rows, 'row')} of {counted(len(run.table.schema), 'column')}"
    return _logged(manifest, f"Read {size} from {quoted(manifest.input.path)}.", 0)


def _validate(run: Run) -> str:
    """Check the rows, and find the columns that can be features."""
    warned = len(run.builder.warnings)
    manifest = validate_run(run)
    found = f"{counted(len(run.accepted), 'row')} passed, with {counted(len(manifest.selected), 'candidate column')}."
    return _logged(manifest, found, warned)


def _step(run: Run, index: int) -> str:
    """Fit one step of the spec."""
    warned = len(run.builder.warnings)
    manifest = run_step(run, index)
    stage = funnel(manifest)[-1]
    how = "reused from an earlier run" if stage.cached else f"in {stage.seconds:.2f} s"
    found = f"{counted(stage.before, 'column')} in, {stage.after:,} out, {how}: {listed(manifest.outputs) or 'none'}."
    return _logged(manifest, found, warned)


def _evaluate(run: Run) -> str:
    """Score the whole selection on held-out rows."""
    warned = len(run.builder.warnings)
    manifest = evaluate_run(run)
    return _logged(manifest, score_line(manifest) or "There is no score.", warned)


def _publish(run: Run) -> str:
    """Write the features, and publish the run if the gates allow. Returns the path of its manifest."""
    warned = len(run.builder.warnings)
    manifest = publish_run(run)
    if run.was_published:
        emit_published(manifest)
        _logged(manifest, f"Published {counted(len(manifest.outputs), 'feature')} as run {run.run_id}.", warned)
    else:
        _logged(manifest, "Not published: a newer run got there first.", warned)
    return location_of(manifest)


def _logged(manifest: Manifest, outcome: str, warned: int) -> str:
    """`warned` counts the warnings that earlier tasks logged."""
    logger = get_run_logger()
    for warning in manifest.warnings[warned:][:MOST_WARNINGS]:
        logger.warning("%s", printable(warning.message))
    logger.info("%s", outcome)
    return outcome


load = as_task("load", _load, io=True)
validate = as_task("validate", _validate)
steps = {family: as_task(family, _step) for family in ("filter", "search", "embed", "reduce")}
evaluate = as_task("evaluate", _evaluate)
publish = as_task("publish", _publish, io=True)
