"""Fit the whole spec again in each fold, and score it on the rows that it never saw."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.special

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Split
from featsift.dataset.nested import training_sets
from featsift.evaluation.boosted import BoostedJudge, RowLosses, compare, splits_to_check
from featsift.evaluation.judge import suitable_model
from featsift.evaluation.what_if import scores_by_size
from featsift.execution.parallel import each
from featsift.methods.base import Method
from featsift.methods.selection import fit_steps
from featsift.models.quiet import quiet_solvers
from featsift.replay.chain import Replay
from featsift.schemas.manifest import Evaluation, FoldScore, TargetScore
from featsift.scoring.evaluator import Evaluator, mean_score

# How sure a one-sided t-test over the folds must be, before a difference counts as beyond noise.
CONFIDENCE = 0.95


@dataclass(frozen=True)
class FoldResult:
    selected: list[str]
    outputs: int
    rows: int
    model: str
    score: float | None
    baseline: float | None
    constant: float | None
    targets: list[TargetScore]  # `score` and `baseline` are the means of theirs
    # These two are worked out only in as many folds as hold out enough rows.
    boosted: RowLosses | None
    by_size: dict[int, float | None]


def evaluate_folds(
    data: Dataset, steps: Sequence[Method], evaluator: Evaluator, choose_model: bool = False
) -> list[FoldResult]:
    folds = list(zip(data.splits, training_sets(data), strict=True))
    with quiet_solvers():
        return each(partial(_fold, data, steps, evaluator, choose_model), folds, "evaluating")


def _fold(
    data: Dataset, steps: Sequence[Method], evaluator: Evaluator, choose_model: bool, fold: tuple[Split, Dataset]
) -> FoldResult:
    # A copy of the cache, so that what this fold gathers is freed when it ends.
    split, train = fold[0], replace(fold[1], cache=copy(fold[1].cache))
    selection = fit_steps(steps, train.only([]) if train.target.is_constant else train)
    replay = selection.replay()
    if choose_model:
        evaluator = replace(evaluator, model=suitable_model(train, selection))
    checked = data.columns and split in splits_to_check(data) and not train.target.is_constant
    scores, baselines = evaluator.scores(data, split, replay, selection.data), evaluator.baselines(data, split, train)
    targets = [
        TargetScore(target=part.record.name, metric=evaluator.metric_for(part), score=score, baseline_score=baseline)
        for part, score, baseline in zip(data.target.parts, scores, baselines, strict=True)
        if part.record
    ]
    return FoldResult(
        selected=replay.inputs,
        outputs=len(replay.outputs),
        rows=len(data.folds.indices(split)[1]),
        model=str(evaluator.model),
        score=mean_score(scores),
        baseline=mean_score(baselines),
        targets=targets,
        constant=evaluator.score(data, split, Replay([], []), train.only([])),
        boosted=BoostedJudge(data, split, train, selection).losses if checked else None,
        by_size=scores_by_size(data, split, selection, evaluator) if checked else {},
    )


def summarise(results: Sequence[FoldResult], metric: str, candidates: int) -> Evaluation:
    scores, baselines = [one.score for one in results], [one.baseline for one in results]
    constants = [one.constant for one in results]
    counts = Counter(name for result in results for name in result.selected)
    boosted = [one.boosted for one in results if one.boosted]
    return Evaluation(
        metric=metric,
        model=Counter(one.model for one in results).most_common(1)[0][0],
        score=_mean(scores),
        spread=_spread(scores),
        baseline_score=_mean(baselines),
        baseline_spread=_spread(baselines),
        noise=_noise(scores, baselines),
        constant_score=_mean(constants),
        constant_noise=_noise(scores, constants),
        boosted=compare(boosted) if boosted else None,
        target_scores=_target_scores(results) if len(results[0].targets) > 1 else None,
        stability=stability_index(list(counts.values()), len(results), candidates),
        frequency={
            name: counts[name] / len(results) for name in sorted(counts, key=lambda name: (-counts[name], name))
        },
        folds=[
            FoldScore(
                fold=number,
                rows=one.rows,
                columns=one.outputs,
                score=one.score,
                baseline_score=one.baseline,
                model=one.model,
            )
            for number, one in enumerate(results, 1)
        ],
    )


def _target_scores(results: Sequence[FoldResult]) -> list[TargetScore]:
    """Over the same folds as the overall score, so that it is their mean."""
    return [
        TargetScore(
            target=first.target,
            metric=first.metric,
            score=_mean([one.targets[index].score for one in results if one.score is not None]),
            baseline_score=_mean([one.targets[index].baseline_score for one in results if one.baseline is not None]),
        )
        for index, first in enumerate(results[0].targets)
    ]


def _mean(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return float(np.mean(known)) if known else None


def _spread(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return float(np.std(known, ddof=1)) if len(known) > 1 else None


def _noise(scores: Sequence[float | None], others: Sequence[float | None]) -> float | None:
    """How far apart the two means could be by chance. Both were scored on the same rows, so the folds are paired."""
    gaps = [one - other for one, other in zip(scores, others, strict=True) if one is not None and other is not None]
    spread = _spread(gaps)
    return (
        None if spread is None else float(scipy.special.stdtrit(len(gaps) - 1, CONFIDENCE) * spread / len(gaps) ** 0.5)
    )


def stability_index(counts: Sequence[int], folds: int, candidates: int) -> float | None:
    """Nogueira, Sechidis and Brown's index, from how many folds chose each column. None where none chose any."""
    if not counts:
        return None
    shares = np.array(counts) / folds
    mean = shares.sum() / candidates
    variance = folds / (folds - 1) * (shares * (1 - shares)).sum() / candidates
    return 1.0 if variance == 0 else float(1 - variance / (mean * (1 - mean)))
