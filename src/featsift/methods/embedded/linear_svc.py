"""An L1-penalised linear support vector classifier."""

import threading
from functools import partial
from typing import Literal

import numpy as np
import scipy.sparse
import sklearn.svm
from pydantic import Field

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import design
from featsift.dataset.folds import Split
from featsift.dataset.rows import Rows
from featsift.errors import InputError
from featsift.methods.embedded.penalised import Penalised, walk_path
from featsift.methods.ranking import Evidence
from featsift.statistics.linear import unit_scale

PENALTIES = np.logspace(0, -2.5, 11)
PATH_ITERATIONS, FINAL_ITERATIONS = 2000, 20_000
# liblinear shuffles with one generator for the whole process, so two fits at once would not repeat.
_liblinear = threading.Lock()


class LinearSvc(Penalised):
    """Keeps the columns with a coefficient other than 0. Each class is set against the rest, by squared hinge loss."""

    serves = ("classification",)
    holds_rows = True

    method: Literal["linear_svc"] = "linear_svc"
    C: float | None = Field(
        None, gt=0, description="The inverse penalty, as in scikit-learn. Left out, it is chosen by cross-validation."
    )

    def evidence(self, data: Dataset) -> Evidence:
        (x,) = design(
            data, np.arange(len(data.rows)), standardize=self.standardize, centre=self.standardize, may_be_sparse=True
        )

        def solve(strength: float) -> Floats:
            slopes, _, converged = _solve(x, data.rows, strength, data.seed, 1e-4, FINAL_ITERATIONS)
            if not converged:
                raise InputError(
                    "linear_svc did not converge, as it may not where columns are near copies. Put a `correlation` "
                    f"step before it, or give it a stronger penalty, such as `C: {strength / 3:.3g}`."
                )
            return slopes * ~data.profile.constant[:, None]

        top = 0.0 if self.C else 4 * float(np.abs(data.profile.products / self._scale(data)).max()) / data.rows.weight
        if top == 0:
            return self._weigh(data, solve(self.C or 1.0), {"C": self.C or 1.0})
        # Rounded, so that the last bits of the statistics cannot reach the solver.
        penalties = float(f"{top * 1.001:.4g}") * PENALTIES
        strengths = 1 / (penalties * data.rows.weight)
        curve = walk_path(data, penalties, partial(self._walk, data), 4)
        index, slopes, weak = self._choose(curve, lambda at: solve(strengths[at]))
        path = curve.table(index, C=strengths)
        return self._weigh(data, slopes, {"C": float(strengths[index])}, path, weak)

    def _scale(self, data: Dataset) -> Floats:
        return unit_scale(data.profile.squares / data.rows.weight, self.standardize)

    def _walk(self, data: Dataset, split: Split, penalties: Floats, _: None) -> tuple[Floats, None]:
        indices = data.folds.indices(split)
        x, held_out = design(data, *indices, standardize=self.standardize, centre=self.standardize, may_be_sparse=True)
        train, test = map(data.rows.take, indices)
        signs = 2 * test.target.matrix()[:, test.target.fitted_columns] - 1
        losses = []
        for penalty in penalties:
            slopes, intercepts, _converged = _solve(
                x, train, 1 / (penalty * train.weight), data.seed, 1e-2, PATH_ITERATIONS
            )
            hinge = np.maximum(1 - signs * (held_out @ slopes + intercepts), 0.0)
            losses.append(np.average((hinge**2).sum(axis=1), weights=test.weights))
        return np.array(losses), None


def _solve(
    x: Floats, rows: Rows, strength: float, seed: int, tolerance: float, iterations: int
) -> tuple[Floats, Floats, bool]:
    """Slopes and intercepts, for the second of two classes or for each of more, and whether they converged."""

    seen = np.unique(rows.target.values)
    slopes, intercepts = (
        np.zeros((x.shape[1], rows.target.classes)),
        np.where(np.isin(range(rows.target.classes), seen), 1.0, -1.0),
    )
    converged = True
    if len(seen) > 1:
        model = sklearn.svm.LinearSVC(
            penalty="l1", dual=False, C=strength, tol=tolerance, max_iter=iterations, random_state=seed
        )
        if scipy.sparse.issparse(x):
            # liblinear penalises the intercept, which here must also make up for columns that are not centred.
            model.set_params(intercept_scaling=100.0)
        with _liblinear:
            model.fit(x, rows.target.values, rows.weights)
        signs = np.array([-1.0, 1.0]) if len(seen) == 2 else 1.0
        slopes[:, seen], intercepts[seen] = model.coef_.T * signs, model.intercept_ * signs
        converged = model.n_iter_ < iterations
    return slopes[:, rows.target.fitted_columns], intercepts[rows.target.fitted_columns], converged
