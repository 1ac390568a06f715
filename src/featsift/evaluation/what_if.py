"""What the held-out score would be with more columns, with fewer, or without one. Both use a bounded sample."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, Split
from featsift.dataset.projected import after
from featsift.dataset.sampling import in_memory, stratified
from featsift.evaluation.boosted import splits_to_check
from featsift.execution.parallel import each
from featsift.methods.selection import Selection
from featsift.replay.chain import Replay
from featsift.schemas.manifest import ranks_by_target
from featsift.scoring.evaluator import Evaluator

TRAINING_ROWS, HELD_OUT_ROWS = 2500, 1000
SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)
# The strongest kept columns, each of which costs one more model in every fold that is used.
MOST_LEFT_OUT = 15


def scores_by_size(data: Dataset, split: Split, selection: Selection, evaluator: Evaluator) -> dict[int, float | None]:
    """The fold's score with the best 1, 2, 3, ... columns of the last step that ranked them by the target."""
    ranking = [at for at, one in enumerate(selection.steps) if ranks_by_target(one.step.method, one.fit.op)]
    if not ranking:
        return {}
    for earlier in selection.steps[: ranking[-1]]:
        data = after(data, earlier.fit.op)
    best = selection.steps[ranking[-1]].fit.scores.sort("rank")["feature"].head(SIZES[-1]).to_list()
    sample = _sample(data.only(best), split)
    sizes = sorted({min(size, len(best)) for size in SIZES})
    return {size: _score(evaluator, sample, best[:size]) for size in sizes}


def size_table(folds: Sequence[Mapping[int, float | None]]) -> pl.DataFrame:
    """The sizes that every fold scored. A fold's own count of candidates ends its list, so the largest may differ."""
    scored = [fold for fold in folds if fold]
    rows = [
        (size, float(np.mean(scores)), float(np.std(scores, ddof=1) / len(scores) ** 0.5) if len(scores) > 1 else None)
        for size in (scored[0] if scored else ())
        if len(scores := [score for fold in scored if (score := fold.get(size)) is not None]) == len(scored)
    ]
    schema = {"size": pl.Int64, "score": pl.Float64, "standard_error": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row").with_columns(folds=len(scored))


def losses_without(data: Dataset, selected: Sequence[str], evaluator: Evaluator) -> pl.DataFrame:
    """How far the score falls when a model is fitted again without each column. `selected` is strongest first."""
    names, schema = selected[:MOST_LEFT_OUT], {"feature": pl.String, "loss": pl.Float64}
    if not 0 < len(selected) <= SIZES[-1]:
        return pl.DataFrame(schema=schema)
    rows = stratified(data, np.arange(len(data.rows)), TRAINING_ROWS)
    sample = in_memory(data.only(selected).subset(rows))
    samples = [_sample(sample, split) for split in splits_to_check(sample, HELD_OUT_ROWS)]
    sets = [selected, *([other for other in selected if other != name] for name in names)]
    scores = np.array(each(partial(_scores, evaluator, samples), sets, "leaving out columns"), dtype=np.float64)
    defined = scores[:, ~np.isnan(scores).any(axis=0)]
    if not defined.size:
        return pl.DataFrame(schema=schema)
    return pl.DataFrame({"feature": names, "loss": (defined[0] - defined[1:]).mean(axis=1)}, schema=schema)


def _sample(data: Dataset, split: Split) -> Dataset:
    """A sample of both sides of the split, in memory, with that split as its only one."""
    train, test = data.folds.indices(split)
    rows = np.union1d(stratified(data, train, TRAINING_ROWS), stratified(data, test, HELD_OUT_ROWS))
    return in_memory(data.subset(rows, Folds(data.folds.part[rows], (split,), data.folds.count)))


def _scores(evaluator: Evaluator, samples: Sequence[Dataset], names: Sequence[str]) -> list[float | None]:
    return [_score(evaluator, sample, names) for sample in samples]


def _score(evaluator: Evaluator, sample: Dataset, names: Sequence[str]) -> float | None:
    part = sample.only(names)
    return evaluator.score(sample, sample.folds.splits[0], Replay([], part.columns), part)
