"""A lightly ridge-penalised linear model of any loss, on a matrix in memory."""

from collections.abc import Sequence

import numpy as np

from featsift.dataset.targets.loss import Loss
from featsift.models.solvers.curvature import Curvature, of_rows
from featsift.models.solvers.newton import Precision, solve_within
from featsift.models.solvers.penalty import Penalty
from featsift.models.solvers.problem import ALL_ROWS, Model, Objective, Point
from featsift.replay.encoding import Floats, Ints

# The gradient ends far below its own sampling noise.
PRECISION = Precision(1e-3, 100)


def ridge_fit(x: Floats, loss: Loss, ridge: float | None = None) -> tuple[Floats, Floats]:
    """The slopes, outputs x columns, and the intercepts that minimise the mean loss + ridge |slopes|^2 / 2.

    `x` is rows x columns, with no missing value, and best standardised. By default `ridge` is one over the number of
    rows, which is scikit-learn's C = 1. The predictor for other rows is `slopes @ x.T + intercepts[:, None]`.
    """
    objective, baseline = _Matrix(x, loss), loss.baseline()
    columns = np.arange(x.shape[1] + 1)
    l2 = np.append(np.full(x.shape[1], 1 / len(x) if ridge is None else ridge), 0.0)
    start = objective.evaluate([Model(ALL_ROWS, columns[-1:], baseline[:, None])], columns)
    coefficients = solve_within(objective, start, [Penalty(0 * l2, l2)], PRECISION)[0].model.coefficients
    return coefficients[:, :-1], coefficients[:, -1]


class _Matrix(Objective):
    def __init__(self, x: Floats, loss: Loss) -> None:
        self._x, self._loss, self.is_quadratic = np.vstack([x.T, np.ones(len(x))]), loss, loss.is_quadratic
        self.spreads = np.sqrt(np.vecdot(self._x, self._x) / len(x))[None]

    def evaluate(self, models: Sequence[Model], columns: Ints) -> list[Point]:
        (model,) = models
        coefficients = model.on(columns)
        with np.errstate(all="ignore"):
            losses, gradient = self._loss.with_gradient(coefficients @ self._x)
            gradient *= self._loss.shares
            loss, noise = float(losses @ self._loss.shares), float(np.linalg.norm(gradient)) / len(gradient) ** 0.5
            return [Point(Model(ALL_ROWS, columns, coefficients), loss, gradient @ self._x.T, noise)]

    def curvature(self, model: Model, exact: bool) -> tuple[Curvature, Floats]:
        return of_rows(self._x[model.columns], self._loss, model.coefficients)
