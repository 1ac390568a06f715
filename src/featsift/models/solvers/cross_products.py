"""Least squares from the statistics of each fold, with no need of the rows."""

from collections.abc import Sequence

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares, least_squares_fold
from featsift.dataset.folds import Split
from featsift.lazy import lazy
from featsift.models.solvers.curvature import Curvature, Gram
from featsift.models.solvers.problem import ALL_ROWS, Model, Point, Problem
from featsift.statistics.centred import block


class CrossProducts(Problem):
    """The columns and the target are centred, so the intercept stays at 0."""

    is_quadratic = is_cheap = True

    def __init__(self, data: Dataset, splits: Sequence[Split], standardize: bool, target_units: Floats) -> None:
        """Each target is divided by its unit."""
        pairs = [least_squares_fold(data, split, standardize) for split in splits]
        self._training = [*(training for training, _ in pairs), least_squares(data, standardize)]
        self._held_out = [held_out for _, held_out in pairs]
        for system in (*self._training, *self._held_out):
            system.xy, system.yy = system.xy / target_units, system.yy / np.outer(target_units, target_units)
        self.folds, self.count, self.weight = len(splits), len(data.rows), data.rows.weight
        self.spreads = np.sqrt([np.append(system.variance, 1.0) for system in self._training])

    @lazy
    def origin(self) -> Point:
        return self._point(self.constant(ALL_ROWS), self.columns)

    def constant(self, fold: int) -> Model:
        return Model(fold, self.columns[-1:], np.zeros((len(self._training[fold].yy), 1)))

    def evaluate(self, models: Sequence[Model], columns: Ints) -> list[Point]:
        return [self._point(model, columns) for model in models]

    def _point(self, model: Model, columns: Ints) -> Point:
        system, coefficients = self._training[model.fold], model.on(self.columns)
        slopes, gradient = coefficients[:, :-1].T, np.zeros(coefficients.shape)
        gradient[:, :-1] = (system.times(slopes) - system.xy).T
        loss = float(np.vdot(slopes, gradient[:, :-1].T - system.xy)) / 2
        unexplained = max(float(np.trace(system.yy)) + 2 * loss, 0.0) / len(coefficients)
        return Point(
            Model(model.fold, columns, coefficients[:, columns]),
            loss,
            gradient[:, columns],
            noise=(unexplained / system.count) ** 0.5,
            held_out=0.0 if model.fold == ALL_ROWS else self._held_out[model.fold].error(slopes) / 2,
        )

    def curvature(self, model: Model, exact: bool) -> tuple[Curvature, Floats]:
        gram, slopes = np.eye(len(model.columns)), model.columns[:-1]
        gram[:-1, :-1] = block(self._training[model.fold].gram(), slopes, slopes)
        return Gram(gram, len(model.coefficients)), np.zeros(model.coefficients.shape)

    def fingerprints(self) -> Floats:
        spread = self.spreads[ALL_ROWS, :-1, None]
        probes = np.random.default_rng(0).normal(size=(len(spread), 2)) / np.where(spread > 0, spread, 1.0)
        return np.pad(self._training[ALL_ROWS].times(probes).T, ((0, 0), (0, 1)))
