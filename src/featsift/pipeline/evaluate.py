"""The evaluate stage: fit the whole spec again in each fold, and score it on the rows that it never saw."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Split
from featsift.dataset.nested import training_sets
from featsift.errors import InputError
from featsift.execution.parallel import each
from featsift.methods.base import Method
from featsift.models.evaluator import Evaluator
from featsift.models.quiet import quiet_solvers
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.run import Run
from featsift.pipeline.selection import fit_steps
from featsift.pipeline.validate import Validated
from featsift.schemas.manifest import Evaluation, FoldScore, RunWarning


@dataclass(frozen=True)
class FoldResult:
    selected: list[str]
    outputs: int
    rows: int
    score: float | None
    baseline: float | None


def evaluate(run: Run, validated: Validated, builder: ManifestBuilder) -> ManifestBuilder:
    settings, steps = run.spec.evaluation, builder.spec.steps or ()
    assert settings is not None
    # The published columns may have been chosen on the very rows that are held out here.
    data = replace(validated.data, published=frozenset())
    evaluator = Evaluator.of(settings.metric, settings.model, data)
    try:
        results = evaluate_folds(data, steps, evaluator)
    except InputError as error:
        raise InputError(f"evaluate, on the training rows of one fold: {error}") from None
    found, warnings = _summarise(results, evaluator, len(data.columns)), []
    if unscored := sum(result.score is None for result in results):
        message = f"{found.metric} is undefined on {unscored} of the {len(results)} folds, which the score leaves out."
        warnings.append(RunWarning(code="unscored_folds", message=message))
    task = f"{len(steps) + 2:02d}-evaluate"
    frequency = {"feature": list(found.frequency), "frequency": list(found.frequency.values())}
    tables = {
        "folds": pl.DataFrame([fold.model_dump() for fold in found.folds]),
        "frequency": pl.DataFrame(frequency, schema={"feature": pl.String, "frequency": pl.Float64}),
    }
    artifacts = {name: run.folder.write_table(f"{task}/{name}.parquet", table) for name, table in tables.items()}
    builder = replace(builder, evaluation=found).plus(warnings, artifacts)
    run.folder.write_manifest(builder.manifest(), task)
    return builder


def evaluate_folds(data: Dataset, steps: Sequence[Method], evaluator: Evaluator) -> list[FoldResult]:
    folds = list(zip(data.splits, training_sets(data), strict=True))
    with quiet_solvers():
        return each(partial(_fold, data, steps, evaluator), folds, "evaluating")


def _fold(data: Dataset, steps: Sequence[Method], evaluator: Evaluator, fold: tuple[Split, Dataset]) -> FoldResult:
    # A copy, so that what this fold gathers is let go when it ends.
    split, train = fold[0], replace(fold[1], cache=copy(fold[1].cache))
    selection = fit_steps(steps, train.only([]) if train.target.is_constant else train)
    replay, fitted = selection.replay(), selection.data
    return FoldResult(
        selected=replay.inputs,
        outputs=len(replay.outputs),
        rows=len(data.folds.indices(split)[1]),
        score=evaluator.score(data, split, replay, fitted),
        baseline=evaluator.baseline(data, split, train),
    )


def _summarise(results: Sequence[FoldResult], evaluator: Evaluator, candidates: int) -> Evaluation:
    scores = [result.score for result in results if result.score is not None]
    baselines = [result.baseline for result in results if result.baseline is not None]
    counts = Counter(name for result in results for name in result.selected)
    return Evaluation(
        metric=evaluator.metric,
        model=evaluator.model,
        score=float(np.mean(scores)) if scores else None,
        spread=float(np.std(scores, ddof=1)) if len(scores) > 1 else None,
        baseline_score=float(np.mean(baselines)) if baselines else None,
        baseline_spread=float(np.std(baselines, ddof=1)) if len(baselines) > 1 else None,
        stability=stability_index(list(counts.values()), len(results), candidates),
        frequency={
            name: counts[name] / len(results) for name in sorted(counts, key=lambda name: (-counts[name], name))
        },
        folds=[
            FoldScore(fold=at + 1, rows=one.rows, columns=one.outputs, score=one.score, baseline_score=one.baseline)
            for at, one in enumerate(results)
        ],
    )


def stability_index(counts: Sequence[int], folds: int, candidates: int) -> float | None:
    """Nogueira, Sechidis and Brown's index, from how many folds chose each column. None where none chose any."""
    if not counts:
        return None
    shares = np.array(counts) / folds
    mean = shares.sum() / candidates
    variance = folds / (folds - 1) * (shares * (1 - shares)).sum() / candidates
    return 1.0 if variance == 0 else float(1 - variance / (mean * (1 - mean)))
