"""The linear half of the blend: a ridge fit under the target's own loss.

`models.solvers.ridge_fit` solves exactly, on a dense matrix. Here a rough fit is enough, and it must stay cheap for ten
thousand columns or text with many levels, so the matrix may be sparse, and is only multiplied by.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.optimize

from featsift.arrays import Floats
from featsift.dataset.targets.loss import Loss

# The penalty of a prior under which all columns together explain a quarter of the target. It is slight on a long
# table and strong on a wide one, and it needs no search, as the blend rescales the model on held-out rows.
PENALTY_FOR_EACH_COLUMN = 3.0
ITERATIONS = 25


@dataclass(frozen=True)
class Ridge:
    slopes: Floats  # terms by outputs
    intercepts: Floats  # added to the loss's baseline
    importance: Floats  # for each term, about twice the loss that it saves

    @staticmethod
    def fit(design: Any, columns: int, loss: Loss) -> "Ridge":
        """`design` is a dense or a sparse matrix, whose terms come from that many columns."""
        constant, transposed = loss.constant(), design.T
        mean = transposed @ loss.shares
        # In these units the loss curves alike for every output, so one penalty and few iterations serve them all.
        unit = 1 / np.sqrt(np.maximum(loss.derivatives(constant)[1] @ loss.shares, 1e-6))
        penalty = PENALTY_FOR_EACH_COLUMN * columns / design.shape[0]

        def unpacked(parameters: Floats) -> tuple[Floats, Floats]:
            scaled = parameters.reshape(-1, len(unit)) * unit
            return scaled[1:], scaled[0] - np.einsum("t,to->o", mean, scaled[1:])

        def objective(parameters: Floats) -> tuple[float, Floats]:
            slopes, intercepts = unpacked(parameters)
            predictor = constant + (design @ slopes + intercepts).T
            losses, by_row = loss.with_gradient(predictor)
            by_row = (by_row * loss.shares).T
            total = by_row.sum(axis=0)
            gradient = np.vstack([total, transposed @ by_row - np.outer(mean, total)]) * unit
            penalised = slopes / unit
            gradient[1:] += penalty * penalised
            return float(losses @ loss.shares + penalty * (penalised**2).sum() / 2), gradient.ravel()

        start = np.zeros((design.shape[1] + 1) * len(unit))
        options = {"maxiter": ITERATIONS, "ftol": 1e-5, "maxcor": 5}
        found = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        slopes, intercepts = unpacked(found.x)
        squares = (design**2).sum(axis=0) / design.shape[0]
        variance = np.maximum(squares - (design.sum(axis=0) / design.shape[0]) ** 2, 0.0)
        return Ridge(slopes, intercepts, variance * ((slopes / unit) ** 2).sum(axis=1))

    def predictor(self, design: Any) -> Floats:
        """Outputs by rows, less the baseline."""
        return np.asarray((design @ self.slopes + self.intercepts).T)
