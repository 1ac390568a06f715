"""A model's scores for subsets of the candidates, for one split.

A candidate is a column, or one of `columns.sets`. Candidates are numbered as `data.set_ids` numbers them, and a subset
is a mask over them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares, least_squares_fold
from featsift.dataset.folds import Split, make_folds
from featsift.execution.parallel import each
from featsift.models.estimators import Model, shares
from featsift.models.solvers.subsets import SubsetFit
from featsift.scoring.held_out import Trained, by_target
from featsift.scoring.measures import Measure, RSquared, measure_for
from featsift.scoring.metrics import measure_named
from featsift.scoring.shuffling.decreases import decreases
from featsift.statistics.sparse import dense

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class SubsetJudge:
    """What a search scores its subsets by."""

    model: Model
    metric: str | None

    def from_statistics(self, data: Dataset) -> bool:
        """Whether this is the R squared of least squares, which needs no rows and no refits."""
        return self.model == "linear" and self.metric in (None, "r2") and data.target.fits_least_squares


class LinearScorer:
    """Least squares, from the statistics of the candidates in `pool`. No other may be asked about."""

    def __init__(self, data: Dataset, split: Split | None, pool: Mask) -> None:
        self._pool, self._position = pool.copy(), np.cumsum(pool) - 1
        # An empty pool has no statistics, so it borrows a candidate that is never let in.
        self._pool[0] |= not pool.any()
        narrow = data.at(np.flatnonzero(self._pool[data.set_ids]))
        train, test = (least_squares(narrow, True),) * 2 if split is None else least_squares_fold(narrow, split, True)
        self._fit = SubsetFit(train, test, narrow.set_ids[narrow.layout.owner])
        measure = RSquared(data.rows.take(_sides(data, split)[1]), data.rows)
        # Two classes are fitted as one target, whose error is that of both.
        self._ceiling, self._costs = measure.ceiling, measure.costs.reshape(len(train.yy), -1).sum(axis=1)
        # Each of several targets is measured in its own standard deviations, or that with the largest unit would rule.
        spreads = np.sqrt(np.diag(train.yy))
        self._units = np.where((spreads > 0) & (len(data.target.parts) > 1), spreads, 1.0)

    def score(self, inside: Mask) -> float:
        return self._ceiling - float(self._fit.errors(inside[self._pool]) @ self._costs)

    def trials(self, inside: Mask, candidates: Ints) -> Floats:
        """The score after each candidate by itself enters or leaves."""
        errors = self._fit.trials(inside[self._pool], self._position[candidates])
        return np.asarray(self._ceiling - errors @ self._costs)

    def weigh(self, inside: Mask) -> tuple[float, Floats]:
        """The score, and how much the model leans on each candidate, learnt from the training rows alone."""
        strengths = np.zeros(len(inside))
        strengths[self._pool] = self._fit.strengths(inside[self._pool], self._units)
        return self.score(inside), strengths


class RefitScorer:
    """Any other model, fitted anew to the rows. Several targets get a model each, and count equally."""

    def __init__(self, data: Dataset, split: Split | None, judge: SubsetJudge) -> None:
        self._data, self._split, self._judge = data, split, judge

    def _trained(self, inside: Mask, train: Ints, test: Ints) -> list[Trained]:
        data = self._data
        return Trained.of(data, self._judge.model, np.flatnonzero(inside[data.set_ids]), train, test, data.seed)

    def _measures(self, trained: Sequence[Trained]) -> list[tuple[Trained, Measure]]:
        metric, pairs = self._judge.metric, zip(trained, by_target(self._data.rows), strict=True)
        measure = measure_for if metric is None else partial(measure_named, metric)
        return [(one, measure(one.held_out, every)) for one, every in pairs]

    def _mean_score(self, trained: Sequence[Trained]) -> float:
        """A fold that leaves the metric undefined, as one class does ROC AUC, gives every subset 0."""
        return float(np.mean(np.nan_to_num([one.score(measure) for one, measure in self._measures(trained)])))

    def score(self, inside: Mask) -> float:
        return self._mean_score(self._trained(inside, *_sides(self._data, self._split)))

    def trials(self, inside: Mask, candidates: Ints) -> Floats:
        return np.array([self.score(flipped(inside, [candidate])) for candidate in candidates.tolist()])

    def weigh(self, inside: Mask) -> tuple[float, Floats]:
        train, test = _sides(self._data, self._split)
        trained, strengths = self._trained(inside, train, test), np.zeros(len(inside))
        if inside.any():
            owner = (np.cumsum(inside) - 1)[self._data.set_ids[inside[self._data.set_ids]]]
            own = [found for one in trained if (found := _own_strengths(one, owner)) is not None]
            if len(own) < len(trained):
                strengths[inside] = self._shuffled(inside, owner, train)
            else:
                strengths[inside] = own[0] if len(own) == 1 else np.mean([shares(found) for found in own], axis=0)
        return self._mean_score(trained), strengths

    def _shuffled(self, inside: Mask, owner: Ints, train: Ints) -> Floats:
        """For a model with no importances of its own: what shuffling costs it, on folds of the training rows."""
        data = self._data
        folds = make_folds(data.rows.take(train), data.folds.count, data.seed)
        sides = [[train[indices] for indices in folds.indices(split)] for split in folds.splits] or [[train, train]]
        random = np.random.default_rng(data.seed)
        falls = [
            decreases(one, measure, owner, random.permutation(len(held))[None])
            for fit, held in sides
            for one, measure in self._measures(self._trained(inside, fit, held))
        ]
        return np.asarray(np.mean(np.nan_to_num(falls), axis=0))


def _own_strengths(trained: Trained, owner: Ints) -> Floats | None:
    """For each candidate, its share of the trees' gain, or the standard deviation of its part of a linear predictor.

    `owner` gives the candidate of each of the model's columns.
    """
    if (gains := trained.gains()) is not None:
        return np.bincount(owner, gains) * 1.0
    slopes = getattr(trained.fitted, "coef_", None)
    if slopes is None:
        return None
    x, weights, candidate = dense(trained.inputs.training), trained.training.shares, owner[trained.inputs.owner]
    x, slopes = x - weights @ x, np.atleast_2d(slopes)
    variances = np.bincount(candidate, (slopes**2).sum(axis=0) * (weights @ x**2))
    for several in np.flatnonzero(np.bincount(candidate) > 1).tolist():
        block = candidate == several
        variances[several] = (weights @ (x[:, block] @ slopes[:, block].T) ** 2).sum()
    return np.sqrt(variances)


SubsetScorer = LinearScorer | RefitScorer


def subset_scorer(data: Dataset, judge: SubsetJudge, split: Split | None, pool: Mask) -> SubsetScorer:
    """With no split, the model learns from all rows, and its score means nothing."""
    return LinearScorer(data, split, pool) if judge.from_statistics(data) else RefitScorer(data, split, judge)


def ask(data: Dataset, judge: SubsetJudge, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Refits are spread over the cores. Linear scorers are quick, and must stay here to keep their last fit."""
    return list(map(work, items)) if judge.from_statistics(data) else each(work, items, f"fitting {judge.model} models")


class FoldScorers:
    """A scorer for every fold. Scores come with the folds on the first axis."""

    def __init__(self, data: Dataset, judge: SubsetJudge, pool: Mask) -> None:
        self._data, self._judge = data, judge
        self._scorers = [subset_scorer(data, judge, split, pool) for split in data.splits]

    def scores(self, inside: Mask) -> Floats:
        return np.array(ask(self._data, self._judge, partial(_score, inside), self._scorers))

    def trials(self, inside: Mask, candidates: Ints) -> Floats:
        parts = [candidates] if self._judge.from_statistics(self._data) else list(candidates[:, None])
        jobs = [(one, part) for one in self._scorers for part in parts]
        found = ask(self._data, self._judge, partial(_trials, inside), jobs)
        return np.concatenate([np.empty(0), *found]).reshape(len(self._scorers), len(candidates))


def _score(inside: Mask, one: SubsetScorer) -> float:
    return one.score(inside)


def _trials(inside: Mask, job: tuple[SubsetScorer, Ints]) -> Floats:
    return job[0].trials(inside, job[1])


def _sides(data: Dataset, split: Split | None) -> tuple[Ints, Ints]:
    return (np.arange(len(data.rows)), np.arange(1)) if split is None else data.folds.indices(split)


def flipped(inside: Mask, candidates: Sequence[int]) -> Mask:
    changed = inside.copy()
    changed[list(candidates)] ^= True
    return changed
