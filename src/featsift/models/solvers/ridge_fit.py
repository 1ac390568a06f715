"""A lightly ridge-penalised linear model of any loss, on a matrix in memory."""

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.targets.loss import Loss
from featsift.models.solvers.matrix import Matrix
from featsift.models.solvers.newton import Precision, solve_within
from featsift.models.solvers.penalty import Penalty
from featsift.statistics.sparse import with_intercept

# The gradient ends far below its own sampling noise.
PRECISION = Precision(0.0, 2e-4, 100)


def ridge_fit(x: Floats, loss: Loss, ridge: float | None = None) -> tuple[Floats, Floats]:
    """The slopes, outputs x columns, and the intercepts that minimise the mean loss + ridge |slopes|^2 / 2.

    `x` is rows x columns, with no missing value, and best standardised. By default `ridge` is one over the number of
    rows, which is scikit-learn's C = 1. The predictor for other rows is `slopes @ x.T + intercepts[:, None]`.
    """
    matrix = Matrix(with_intercept(x), loss)
    l2 = np.append(np.full(x.shape[1], 1 / x.shape[0] if ridge is None else ridge), 0.0)
    coefficients = solve_within(matrix, [matrix.origin], [Penalty(0 * l2, l2)], PRECISION)[0].model.coefficients
    return coefficients[:, :-1], coefficients[:, -1]
