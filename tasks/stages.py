"""The pipeline's stages as Prefect tasks. Each logs what it did."""

from collections.abc import Callable, Sequence
from typing import Any

from prefect import State, get_run_logger
from prefect.utilities.annotations import quote

from featsift.errors import GateError, counted, listed, quoted
from featsift.evaluation.verdict import verdict
from featsift.findings import Finding, shown
from featsift.methods.base import Method
from featsift.methods.selection import FittedStep, Selection
from featsift.pipeline.direct import Stages
from featsift.pipeline.evaluate import evaluate as evaluate_run
from featsift.pipeline.load import Source
from featsift.pipeline.load import load as load_run
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.publish import Finished
from featsift.pipeline.publish import publish as publish_run
from featsift.pipeline.run import Run
from featsift.pipeline.step import run_step
from featsift.pipeline.validate import Validated
from featsift.pipeline.validate import validate as validate_run
from featsift.schemas.manifest import location_of
from featsift.tasks.event import emit_held, emit_published
from featsift.tasks.policy import as_task, held
from featsift.tasks.summary import post_summary


def _load(run: Run) -> Source:
    """Open the table and settle the target."""
    source = load_run(run)
    size = f"{counted(source.table.rows, 'row')} of {counted(len(source.table.schema), 'column')}"
    _log(source.builder.warnings, f"Read {size} from {quoted(source.builder.source.path)}.")
    return source


def _validate(run: Run, source: Source) -> Validated:
    """Check the rows, and find the columns that can be features."""
    found = validate_run(run, source)
    passed = (
        f"{counted(len(found.accepted), 'row')} passed, with {counted(len(found.data.columns), 'candidate column')}."
    )
    _log(found.builder.warnings[len(source.builder.warnings) :], passed)
    return found


def _step(run: Run, validated: Validated, so_far: Selection, step: Method) -> FittedStep:
    """Fit one step of the spec."""
    fitted = run_step(run, validated, so_far, step)
    how = "reused from an earlier run" if fitted.cached else f"in {fitted.seconds:.2f} s"
    before, after = counted(len(so_far.data.columns), "column"), fitted.fit.op.produces
    warnings = validated.builder.with_steps([fitted]).warnings[len(validated.builder.warnings) :]
    _log(warnings, f"{before} in, {len(after):,} out, {how}: {listed(after) or 'none'}.")
    return fitted


def _evaluate(run: Run, validated: Validated, builder: ManifestBuilder) -> ManifestBuilder:
    """Score the whole selection on held-out rows."""
    evaluated = evaluate_run(run, validated, builder)
    outcome = verdict(evaluated.evaluation, evaluated.warnings) if evaluated.evaluation else ""
    _log(evaluated.warnings[len(builder.warnings) :], outcome or "There is no score.")
    return evaluated


def _publish(run: Run, validated: Validated, builder: ManifestBuilder) -> Finished | State[Any]:
    """Write the features, and publish the run if the gates allow."""
    try:
        finished = publish_run(run, validated, builder)
    except GateError as error:
        emit_held(error.manifest, error.reasons)
        _log(error.manifest.warnings[len(builder.warnings) :], f"Held back: {error}")
        post_summary(error.manifest, f"Held back: {' '.join(str(error).splitlines())}")
        return held(error)
    manifest, outcome = finished.manifest, "Not published: a newer run got there first."
    if finished.entry is not None:
        emit_published(manifest, finished.entry)
        outcome = f"Published {counted(len(manifest.outputs), 'feature')} as run {run.run_id}."
    _log(manifest.warnings[len(builder.warnings) :], outcome)
    post_summary(manifest, f"{'Published' if finished.is_published else 'Overtaken'}: {location_of(manifest)}")
    return finished


def _log(warnings: Sequence[Finding], outcome: str) -> None:
    logger = get_run_logger()
    for message in shown(warnings):
        logger.warning("%s", message)
    logger.info("%s", outcome)


def as_tasks() -> Stages:
    """For one flow run."""
    earlier: list[Any] = []

    def chained(task: Any) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            # `quote` keeps Prefect from walking through large arguments. `wait_for` draws the arrows in its UI.
            earlier[:] = [task(*map(quote, arguments), wait_for=list(earlier), return_state=True)]
            return earlier[0].result()

        return call

    def step(run: Run, validated: Validated, so_far: Selection, method: Method) -> Any:
        task = as_task(method.family, _step).with_options(task_run_name=method.name)
        return chained(task)(run, validated, so_far, method)

    return Stages(
        load=chained(as_task("load", _load, io=True)),
        validate=chained(as_task("validate", _validate)),
        step=step,
        evaluate=chained(as_task("evaluate", _evaluate)),
        publish=chained(as_task("publish", _publish, io=True)),
    )
