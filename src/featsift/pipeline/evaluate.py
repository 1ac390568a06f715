"""The evaluate stage: score the selection on held-out rows, and warn where it costs accuracy."""

from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.sampling import in_memory, stratified
from featsift.errors import InputError
from featsift.evaluation.doubts import after_evaluation, quick_check
from featsift.evaluation.folds import evaluate_folds, summarise
from featsift.evaluation.judge import EVALUATED_ROWS, evaluator_for
from featsift.evaluation.what_if import losses_without, size_table
from featsift.execution.progress import working
from featsift.findings import Finding
from featsift.methods.selection import Selection
from featsift.models.quiet import quiet_solvers
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.run import Run
from featsift.pipeline.validate import Validated


def evaluate(run: Run, validated: Validated, builder: ManifestBuilder) -> ManifestBuilder:
    """A spec that does not ask for `evaluate` comes here only if it lists no steps, for a quick check."""
    settings, steps = run.spec.evaluation, builder.spec.steps or ()
    # The published columns may have been chosen on the very rows that are held out here.
    data = replace(validated.data, published=frozenset())
    if settings is None:
        with working("checking the selection", 0):
            return builder.plus(quick_check(data, _as_selected(data, builder)))
    evaluator = evaluator_for(settings, data)
    if settings.model == "auto" and len(data.rows) > EVALUATED_ROWS and data.columns:
        data = in_memory(data.subset(stratified(data, np.arange(len(data.rows)), EVALUATED_ROWS)))
    try:
        results = evaluate_folds(data, steps, evaluator, choose_model=settings.model == "auto")
    except InputError as error:
        raise InputError(f"evaluate, on the training rows of one fold: {error}") from None
    found, selection = summarise(results, evaluator.metric, len(data.columns)), _as_selected(data, builder)
    with working("checking the selection", 0):
        warnings = [*evaluator.warnings(data.target), *after_evaluation(data, selection, found)]
    judge = replace(evaluator, model="gbdt") if (settings.model, found.model) == ("auto", "gbdt") else evaluator
    with quiet_solvers():
        left_out = losses_without(data, builder.strongest_first(selection.replay().inputs), judge)
    if unscored := sum(result.score is None for result in results):
        message = f"{found.metric} is undefined on {unscored} of the {len(results)} folds, which the score leaves out."
        warnings.append(Finding(code="unscored_folds", message=message))
    task = f"{len(steps) + 2:02d}-evaluate"
    frequency = {"feature": list(found.frequency), "frequency": list(found.frequency.values())}
    tables = {
        "folds": pl.DataFrame([fold.model_dump() for fold in found.folds]),
        "frequency": pl.DataFrame(frequency, schema={"feature": pl.String, "frequency": pl.Float64}),
        "sizes": size_table([result.by_size for result in results]),
        "left_out": left_out,
    }
    artifacts = {name: run.folder.write_table(f"{task}/{name}.parquet", table) for name, table in tables.items()}
    builder = replace(builder, evaluation=found).plus(warnings, artifacts)
    run.folder.write_manifest(builder.manifest(), task)
    return builder


def _as_selected(data: Dataset, builder: ManifestBuilder) -> Selection:
    return reduce(Selection.then, builder.steps, Selection(data))
