"""One loss on one matrix in memory, with no folds."""

from collections.abc import Sequence

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.targets.loss import Loss
from featsift.lazy import lazy
from featsift.models.solvers.curvature import Curvature, of_rows
from featsift.models.solvers.problem import ALL_ROWS, Model, Objective, Point


class Matrix(Objective):
    def __init__(self, x: Floats, loss: Loss) -> None:
        """`x` is columns x rows, and ends in the intercept's ones."""
        self._x, self._loss, self.is_quadratic = x, loss, loss.is_quadratic
        self.spreads = np.sqrt((x * x) @ loss.shares)[None]

    @lazy
    def origin(self) -> Point:
        return self.evaluate([Model(ALL_ROWS, self.columns[-1:], self._loss.baseline()[:, None])], self.columns)[0]

    def evaluate(self, models: Sequence[Model], columns: Ints) -> list[Point]:
        x = self._x if len(columns) == self._x.shape[0] else self._x[columns]
        return [self._point(Model(ALL_ROWS, columns, model.on(columns)), x) for model in models]

    def _point(self, model: Model, x: Floats) -> Point:
        with np.errstate(all="ignore"):
            losses, gradient = self._loss.with_gradient(model.coefficients @ x)
            gradient *= self._loss.shares
            noise = float(np.linalg.norm(gradient)) / len(gradient) ** 0.5
            return Point(model, float(losses @ self._loss.shares), gradient @ x.T, noise)

    def curvature(self, model: Model, exact: bool) -> tuple[Curvature, Floats]:
        return of_rows(self._x[model.columns], self._loss, model.coefficients)
