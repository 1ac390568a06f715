"""A model's scores for sets of columns, for one split. Sets are masks over the dataset's columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares, least_squares_fold
from featsift.dataset.folds import Split, make_folds
from featsift.execution.parallel import each
from featsift.models.estimators import ModelName, importances
from featsift.models.held_out import RSquared, Trained
from featsift.models.shuffling import decreases
from featsift.models.solvers.subsets import SubsetFit
from featsift.replay.encoding import Floats, Ints, Mask

Item = TypeVar("Item")
Result = TypeVar("Result")


class LinearScorer:
    """Least squares, from the statistics of the columns in `pool`. No other column may be asked about."""

    def __init__(self, data: Dataset, split: Split | None, pool: Mask) -> None:
        self._pool, self._position = pool.copy(), np.cumsum(pool) - 1
        # An empty pool has no statistics, so it borrows a column that is never let in.
        self._pool[0] |= not pool.any()
        narrow = data.at(np.flatnonzero(self._pool))
        train, test = (least_squares(narrow, True),) * 2 if split is None else least_squares_fold(narrow, split, True)
        self._fit = SubsetFit(train, test, narrow.layout)
        measure = RSquared(data, _sides(data, split)[1])
        # Two classes are fitted as one target, whose error is that of both.
        self._ceiling, self._costs = measure.ceiling, measure.costs.reshape(len(train.yy), -1).sum(axis=1)

    def score(self, inside: Mask) -> float:
        return self._ceiling - float(self._fit.errors(inside[self._pool]) @ self._costs)

    def trials(self, inside: Mask, columns: Ints) -> Floats:
        """The score after each column by itself enters or leaves."""
        return np.asarray(self._ceiling - self._fit.trials(inside[self._pool], self._position[columns]) @ self._costs)

    def weigh(self, inside: Mask) -> tuple[float, Floats]:
        """The score, and how much the model leans on each column, learnt from the training rows alone."""
        strengths = np.zeros(len(inside))
        strengths[self._pool] = self._fit.strengths(inside[self._pool])
        return self.score(inside), strengths


class RefitScorer:
    """Any other model, fitted anew to the rows."""

    def __init__(self, data: Dataset, split: Split | None, model: ModelName) -> None:
        self._data, self._split, self._model = data, split, model

    def _trained(self, inside: Mask, train: Ints, test: Ints) -> Trained:
        return Trained.of(self._data, self._model, np.flatnonzero(inside), train, test, self._data.seed)

    def score(self, inside: Mask) -> float:
        train, test = _sides(self._data, self._split)
        return self._trained(inside, train, test).score(RSquared(self._data, test))

    def trials(self, inside: Mask, columns: Ints) -> Floats:
        return np.array([self.score(flipped(inside, [column])) for column in columns.tolist()])

    def weigh(self, inside: Mask) -> tuple[float, Floats]:
        train, test = _sides(self._data, self._split)
        trained, strengths = self._trained(inside, train, test), np.zeros(len(inside))
        if inside.any():
            bundle = np.repeat(np.arange(inside.sum()), self._data.layout.sizes[inside])
            gains = importances(trained.model, len(bundle))
            strengths[inside] = self._shuffled(inside, bundle, train) if gains is None else np.bincount(bundle, gains)
        return trained.score(RSquared(self._data, test)), strengths

    def _shuffled(self, inside: Mask, bundle: Ints, train: Ints) -> Floats:
        """For a model with no importances of its own: what shuffling costs it, on folds of the training rows."""
        data = self._data
        folds = make_folds(data.rows.take(train), data.folds.count, data.seed)
        sides = [[train[indices] for indices in folds.indices(split)] for split in folds.splits] or [[train, train]]
        random = np.random.default_rng(data.seed)
        falls = [
            decreases(self._trained(inside, fit, held), RSquared(data, held), bundle, random.permutation(len(held)))
            for fit, held in sides
        ]
        return np.asarray(np.mean(falls, axis=0))


SubsetScorer = LinearScorer | RefitScorer


def subset_scorer(data: Dataset, model: ModelName, split: Split | None, pool: Mask) -> SubsetScorer:
    """With no split, the model learns from all rows, and its score means nothing."""
    return LinearScorer(data, split, pool) if model == "linear" else RefitScorer(data, split, model)


def ask(model: ModelName, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Refits are spread over the cores. Linear scorers are quick, and must stay here to keep their last fit."""
    return list(map(work, items)) if model == "linear" else each(work, items, f"fitting {model} models")


class FoldScorers:
    """A scorer for every fold. Scores come with the folds on the first axis."""

    def __init__(self, data: Dataset, model: ModelName, pool: Mask) -> None:
        self._model = model
        self._scorers = [subset_scorer(data, model, split, pool) for split in data.splits]

    def scores(self, inside: Mask) -> Floats:
        return np.array(ask(self._model, partial(_score, inside), self._scorers))

    def trials(self, inside: Mask, columns: Ints) -> Floats:
        parts = [columns] if self._model == "linear" else list(columns[:, None])
        jobs = [(one, part) for one in self._scorers for part in parts]
        found = ask(self._model, partial(_trials, inside), jobs)
        return np.concatenate([np.empty(0), *found]).reshape(len(self._scorers), len(columns))


def _score(inside: Mask, one: SubsetScorer) -> float:
    return one.score(inside)


def _trials(inside: Mask, job: tuple[SubsetScorer, Ints]) -> Floats:
    return job[0].trials(inside, job[1])


def _sides(data: Dataset, split: Split | None) -> tuple[Ints, Ints]:
    return (np.arange(len(data.rows)), np.arange(1)) if split is None else data.folds.indices(split)


def flipped(inside: Mask, columns: Sequence[int]) -> Mask:
    changed = inside.copy()
    changed[list(columns)] ^= True
    return changed
