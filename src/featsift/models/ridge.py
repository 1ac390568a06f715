"""The L2-penalised linear fit: from rows, under any loss, or for least squares from cross-products alone."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize

from featsift.arrays import Floats, Sparse
from featsift.dataset.targets.loss import Loss
from featsift.statistics.linear import Linear


@dataclass(frozen=True)
class RidgeFit:
    slopes: Floats  # columns by outputs
    intercepts: Floats

    def predictor(self, x: Floats | Sparse) -> Floats:
        """Outputs by rows."""
        return np.asarray((x @ self.slopes + self.intercepts).T)


def curvature_at_baseline(loss: Loss) -> Floats:
    """For each output. A penalty that is multiplied by this shrinks a rare class no harder than a common one."""
    return np.asarray(np.maximum(loss.derivatives(loss.constant())[1] @ loss.shares, 1e-6))


def ridge_fit(
    x: Floats | Sparse,
    loss: Loss,
    penalty: float | Floats,
    iterations: int = 1000,
    tolerance: float = 1e-12,
    start: Floats | None = None,
) -> RidgeFit:
    """Minimises the mean loss + penalty |slopes|^2 / 2, with one penalty for all outputs or one for each.

    `x` is rows by columns, complete and best standardised. It is only multiplied by, so it may be wide and sparse.
    The fit ends when an iteration lowers the objective by less than `tolerance`. `start` offers slopes to begin from.
    """
    baseline, transposed = loss.baseline(), x.T
    mean = transposed @ loss.shares
    # In these units, and with centred columns, the loss curves alike in every direction, so few iterations serve.
    unit = 1 / np.sqrt(curvature_at_baseline(loss))

    def unpacked(parameters: Floats) -> RidgeFit:
        scaled = parameters.reshape(-1, len(unit)) * unit
        return RidgeFit(scaled[1:], baseline + scaled[0] - np.einsum("c,co->o", mean, scaled[1:]))

    def objective(parameters: Floats) -> tuple[float, Floats]:
        fit = unpacked(parameters)
        losses, by_row = loss.with_gradient(fit.predictor(x))
        by_row = (by_row * loss.shares).T
        total = by_row.sum(axis=0)
        gradient = np.vstack([total, transposed @ by_row - np.outer(mean, total) + penalty * fit.slopes])
        return float(losses @ loss.shares + (penalty * fit.slopes**2).sum() / 2), (gradient * unit).ravel()

    first = np.zeros((x.shape[1] + 1, len(unit)))
    if start is not None:
        first[1:] = start / unit
    options = {"maxiter": iterations, "ftol": tolerance, "gtol": tolerance, "maxcor": 5}
    return unpacked(scipy.optimize.minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options).x)


class RidgePath:
    """Least squares at any penalty, from one eigendecomposition of the cross-products."""

    def __init__(self, system: Linear) -> None:
        self.eigenvalues, self._vectors = system.spectrum()
        self._xy, self._weight = self._vectors.T @ system.xy, system.weight
        self._varies = system.variance[:, None] > 0

    def slopes(self, alpha: float) -> Floats:
        """Columns by targets, at scikit-learn's `alpha`. At 0: the shortest solution, where there are many."""
        return self._vectors @ (self._xy / (self.eigenvalues + alpha / self._weight)[:, None]) * self._varies
