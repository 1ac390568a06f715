"""Ridge regression: one eigendecomposition per fold serves every penalty. A wide sparse table is solved by steps."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares, least_squares_fold
from featsift.dataset.folds import Split
from featsift.methods.embedded.penalised import Penalised, walk_path
from featsift.methods.embedded.sparse_ridge import SparseRidge
from featsift.methods.ranking import Evidence
from featsift.statistics.linear import Linear


class _Solver:
    def __init__(self, system: Linear) -> None:
        self.values, self._vectors = system.spectrum()
        self._xy, self._weight = self._vectors.T @ system.xy, system.weight
        self._varies = system.variance[:, None] > 0

    def __call__(self, alpha: float) -> Floats:
        """At alpha 0: least squares, and the shortest solution where there are many."""
        return self._vectors @ (self._xy / (self.values + alpha / self._weight)[:, None]) * self._varies


def _is_sparse(data: Dataset) -> bool:
    return data.sparse is not None and not data.full_form


def _walk(data: Dataset, standardize: bool, split: Split, alphas: Floats, _: None) -> tuple[Floats, None]:
    if _is_sparse(data):
        return SparseRidge(data, standardize, split).held_out_errors(alphas), None
    train, test = least_squares_fold(data, split, standardize)
    solve = _Solver(train)
    return np.array([test.error(solve(alpha)) for alpha in alphas]), None


class Ridge(Penalised):
    """Ranks by the size of the Ridge coefficients. None is 0, so it needs a cut-off."""

    uncut = "ask"
    example = {"k": 3}

    method: Literal["ridge"] = "ridge"
    alpha: float | None = Field(
        None,
        ge=0,
        description="The penalty, as in scikit-learn; 0 is least squares. Left out, it is chosen by cross-validation.",
    )

    def evidence(self, data: Dataset) -> Evidence:
        solve = (
            SparseRidge(data, self.standardize) if _is_sparse(data) else _Solver(least_squares(data, self.standardize))
        )
        if self.alpha is not None or not solve.values.size:
            return self._weigh(data, solve(self.alpha or 0.0), {"alpha": self.alpha or 0.0})
        alphas = data.rows.weight * np.geomspace(100 * solve.values[0], 1e-3 * solve.values[-1], 60)
        curve = walk_path(data, alphas, partial(_walk, data, self.standardize), 6 if _is_sparse(data) else len(alphas))
        index, coefficients, warnings = self._choose(curve, lambda at: solve(alphas[at]))
        return self._weigh(
            data, coefficients, {"alpha": float(alphas[index])}, curve.table(index, alpha=alphas), warnings
        )
