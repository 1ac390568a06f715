"""Ridge regression: one eigendecomposition per fold serves every penalty. A wide sparse table is solved by steps."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import design, least_squares, least_squares_fold
from featsift.dataset.folds import Split
from featsift.dataset.rows import Rows
from featsift.dataset.targets.number import SquaredError
from featsift.methods.embedded.penalised import Penalised, walk_path
from featsift.methods.ranking import Evidence
from featsift.models.ridge import RidgePath, ridge_fit

# When a fit from the rows ends: where only the held-out error matters, and in the final fit.
ROUGH, EXACT = 1e-8, 1e-16
ALPHAS, POWER_STEPS = 60, 10


def _is_too_wide(data: Dataset) -> bool:
    """Whether the table is sparse, and its cross-products would be too large."""
    return data.sparse is not None and not data.full_form


def _from_statistics(data: Dataset, standardize: bool) -> tuple[Callable[[float], Floats], Floats]:
    """The slopes for any alpha, and the covariance's eigenvalues, which set the range of alphas."""
    path = RidgePath(least_squares(data, standardize))
    return path.slopes, path.eigenvalues


def _walk_statistics(data: Dataset, standardize: bool, split: Split, alphas: Floats, _: None) -> tuple[Floats, None]:
    train, test = least_squares_fold(data, split, standardize)
    path = RidgePath(train)
    return np.array([test.error(path.slopes(alpha)) for alpha in alphas]), None


def _squared_error(rows: Rows, unit: float) -> SquaredError:
    return SquaredError(rows.target.matrix()[:, rows.target.fitted_columns] / unit, rows.weights)


def _unit(data: Dataset) -> float:
    """The target's spread. A fit's tolerance is meant for a loss near 1."""
    return float(data.target.matrix().std(axis=0).max()) or 1.0


def _from_rows(data: Dataset, standardize: bool) -> tuple[Callable[[float], Floats], Floats]:
    """In place of the eigenvalues: about the largest of them, and the least variance."""
    (x,) = design(data, np.arange(len(data.rows)), standardize=standardize, may_be_sparse=True)
    shares, unit = data.rows.shares, _unit(data)

    def slopes(alpha: float) -> Floats:
        return unit * ridge_fit(x, _squared_error(data.rows, unit), alpha / data.rows.weight, 5000, EXACT).slopes

    variance = shares @ (x * x) - (shares @ x) ** 2
    if not (variance > 0).any():
        return slopes, np.empty(0)
    vector: Floats = np.random.default_rng(0).normal(size=len(variance))
    for _ in range(POWER_STEPS):
        predictor = x @ (vector / np.linalg.norm(vector))
        vector = x.T @ ((predictor - shares @ predictor) * shares)
    return slopes, np.array([np.linalg.norm(vector), variance[variance > 0].min()])


def _walk_rows(
    data: Dataset, standardize: bool, split: Split, alphas: Floats, slopes: Floats | None
) -> tuple[Floats, Floats | None]:
    sides, unit, errors = data.folds.indices(split), _unit(data), []
    x, held_out = design(data, *sides, standardize=standardize, may_be_sparse=True)
    train, test = map(data.rows.take, sides)
    for alpha in alphas:
        fit = ridge_fit(x, _squared_error(train, unit), alpha / train.weight, tolerance=ROUGH, start=slopes)
        slopes = fit.slopes
        errors.append(2 * unit**2 * _squared_error(test, unit).value(fit.predictor(held_out)))
    return np.array(errors), slopes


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
        prepare, walk, stride = (
            (_from_rows, _walk_rows, 6) if _is_too_wide(data) else (_from_statistics, _walk_statistics, ALPHAS)
        )
        solve, eigenvalues = prepare(data, self.standardize)
        if self.alpha is not None or not eigenvalues.size:
            return self._weigh(data, solve(self.alpha or 0.0), {"alpha": self.alpha or 0.0})
        alphas = data.rows.weight * np.geomspace(100 * eigenvalues[0], 1e-3 * eigenvalues[-1], ALPHAS)
        curve = walk_path(data, alphas, partial(walk, data, self.standardize), stride)
        index, coefficients, warnings = self._choose(curve, lambda at: solve(alphas[at]))
        return self._weigh(
            data, coefficients, {"alpha": float(alphas[index])}, curve.table(index, alpha=alphas), warnings
        )
