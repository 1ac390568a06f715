"""Ridge regression by conjugate gradients, for a sparse table whose cross-products would be too large."""

import numpy as np
import scipy.sparse

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import design
from featsift.dataset.folds import Split
from featsift.lazy import lazy

# The residual that may remain, as a share of the first: where only the held-out error matters, and in a final fit.
ROUGH, EXACT = 1e-4, 1e-10
MOST_STEPS, POWER_STEPS = 5000, 10


class SparseRidge:
    """On all rows, or on a split's training rows."""

    def __init__(self, data: Dataset, standardize: bool, split: Split | None = None) -> None:
        sides = [np.arange(len(data.rows))] if split is None else data.folds.indices(split)
        self._matrices = design(data, *sides, standardize=standardize, may_be_sparse=True)
        self._rows = [data.rows.take(side) for side in sides]
        self._x, self._shares = self._matrices[0], self._rows[0].shares
        targets = [rows.target.matrix()[:, rows.target.fitted_columns] for rows in self._rows]
        self._targets = [target - self._shares @ targets[0] for target in targets]
        self._xy = self._x.T @ (self._targets[0] * self._shares[:, None])

    def __call__(self, alpha: float) -> Floats:
        """The slopes, columns x targets. At alpha 0: least squares, and the shortest solution where there are many."""
        return self._solve(alpha, np.zeros(self._xy.shape), EXACT)

    def held_out_errors(self, alphas: Floats) -> Floats:
        slopes: Floats = np.zeros(self._xy.shape)
        errors = []
        for alpha in alphas:
            slopes = self._solve(alpha, slopes, ROUGH)
            residuals = self._matrices[1] @ slopes - self._shares @ (self._x @ slopes) - self._targets[1]
            errors.append(self._rows[1].shares @ (residuals**2).sum(axis=1))
        return np.array(errors)

    @lazy
    def values(self) -> Floats:
        """What sets the range of penalties: about the covariance's largest eigenvalue, and the least variance."""
        variance = self._shares @ (self._x * self._x) - (self._shares @ self._x) ** 2
        if not (variance > 0).any():
            return np.empty(0)
        vector: Floats = np.random.default_rng(0).normal(size=len(variance))
        for _ in range(POWER_STEPS):
            vector = self._covariance_times(vector / np.linalg.norm(vector))
        return np.array([np.linalg.norm(vector), variance[variance > 0].min()])

    def _covariance_times(self, slopes: Floats) -> Floats:
        predictor = self._x @ slopes
        return np.asarray(self._x.T @ ((predictor - self._shares @ predictor) * self._shares))

    def _solve(self, alpha: float, start: Floats, tolerance: float) -> Floats:
        penalty, linalg = alpha / self._rows[0].weight, scipy.sparse.linalg
        system = linalg.LinearOperator(
            (len(start), len(start)), lambda slopes: self._covariance_times(slopes) + penalty * slopes, dtype=float
        )
        pairs = zip(self._xy.T, start.T, strict=True)
        return np.column_stack([linalg.cg(system, *pair, rtol=tolerance, maxiter=MOST_STEPS)[0] for pair in pairs])
