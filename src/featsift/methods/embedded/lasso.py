"""Lasso and Elastic Net."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.rows import Rows
from featsift.dataset.targets.loss import Loss
from featsift.dataset.targets.number import SquaredError
from featsift.methods.base import EVERY_TARGET
from featsift.methods.embedded.l1 import RELAX, Search, sparse_penalty
from featsift.methods.embedded.penalised import Penalised
from featsift.methods.ranking import Evidence
from featsift.models.solvers.cross_products import CrossProducts
from featsift.models.solvers.path import falling_strengths
from featsift.models.solvers.problem import ALL_ROWS, Problem
from featsift.models.solvers.row_problem import RowProblem
from featsift.statistics.centred import Centred
from featsift.statistics.linear import unit_scale

L1_RATIOS = (1.0, 0.95, 0.8, 0.5, 0.2)


def lasso_problem(data: Dataset, cross_validated: bool, standardize: bool, scale_targets: bool = False) -> Problem:
    """Least squares where that suits the target, from the statistics if they are at hand; otherwise its own loss."""
    splits = data.splits if cross_validated else ()
    if not data.target.fits_least_squares:
        return RowProblem(data, splits, standardize)
    centre, spread = _centre_and_spread(data)
    units = spread if scale_targets else np.ones(len(spread))
    if data.full_form:
        return CrossProducts(data, splits, standardize, units)
    return RowProblem(data, splits, standardize, partial(_squared_error, centre, units))


def _centre_and_spread(data: Dataset) -> tuple[Floats, Floats]:
    """Of each of the target's columns that least squares predicts. A constant has a spread of 1."""
    fitted = data.target.fitted_columns
    if data.full_form:
        moments, targets = data.moments, slice(data.layout.width, None)
        centre, variance = moments.centre[targets], np.diag(moments.products)[targets] / moments.weight
    else:
        centred = Centred.of(data.target.matrix(), data.rows.weights)
        centre, variance = centred.mean, (centred.values**2).sum(axis=0) / data.rows.weight
    return centre[fitted], unit_scale(variance[fitted], standardize=True)


def _squared_error(centre: Floats, units: Floats, rows: Rows) -> Loss:
    """Centred, so that a large offset in the target costs no digits."""
    return SquaredError((rows.target.matrix()[:, rows.target.fitted_columns] - centre) / units, rows.weights)


def _noise_of_one_split(data: Dataset) -> float:
    """With no other folds to compare, a mean squared error is taken to vary as it would for normal errors."""
    splits = data.folds.splits
    return float(np.sqrt(2 / len(data.folds.indices(splits[0])[1]))) if len(splits) == 1 else 0.0


def _alphas(data: Dataset, problem: Problem, largest: float, l1_ratio: float) -> Floats:
    """From the alpha that leaves no column, down to where hardly any penalty is left."""
    smallest = largest * (1e-4 if len(data.rows) > data.layout.width else 1e-2)
    if l1_ratio < 1 and problem.is_quadratic:
        # The squared penalty does not grow with the target's unit, so a large unit needs a longer path.
        smallest = min(smallest, 1e-3 * float(problem.spreads[ALL_ROWS, :-1].max()) ** 2 / (1 - l1_ratio))
    return falling_strengths(largest, smallest)


class _LassoOrElasticNet(Penalised):
    serves = EVERY_TARGET

    alpha: float | None = Field(
        None,
        gt=0,
        description="The penalty, as in scikit-learn, or glmnet's lambda for counts and survival. "
        "Left out, it is chosen by cross-validation.",
    )
    relax: bool = Field(False, description=RELAX)
    scale_targets: bool | None = Field(
        None,
        description="Scale each of several targets to unit variance, so that their units have no say. "
        "Left out, it is on where `alpha` is left out.",
    )

    def _scales_targets(self, data: Dataset) -> bool:
        return len(data.target.parts) > 1 and (self.alpha is None if self.scale_targets is None else self.scale_targets)

    def _l1_ratios(self, data: Dataset) -> list[float]:
        raise NotImplementedError

    def _settings(self, alpha: float, l1_ratio: float) -> dict[str, JsonValue]:
        return {"alpha": alpha}

    def evidence(self, data: Dataset) -> Evidence:
        ratios = self._l1_ratios(data)
        is_given = self.alpha is not None and len(ratios) == 1
        problem = lasso_problem(data, not is_given, self.standardize, self._scales_targets(data))
        # Several targets share one selection. The indicators of classes are each fitted by themselves.
        joint = len(data.target.parts) > 1
        penalties = [sparse_penalty(data, self.standardize, False, joint, ratio) for ratio in ratios]
        search = Search(problem, penalties, self.relax, _noise_of_one_split(data) if problem.is_quadratic else 0.0)
        if is_given or not search.largest[0]:
            fit = search.at(self.alpha or 1.0)
        elif self.alpha:
            fit = search.best([np.array([self.alpha])] * len(ratios), self.rule)
        else:
            fit = search.best(
                [_alphas(data, problem, *pair) for pair in zip(search.largest, ratios, strict=True)], self.rule
            )
        path = fit.path.curve.table(fit.candidate, alpha=fit.path.strengths) if fit.path else None
        chosen = self._settings(fit.strength, ratios[fit.penalty])
        if joint:
            chosen["scale_targets"] = self._scales_targets(data)
        return self._weigh(data, fit.slopes, chosen, path, fit.warnings)


class Lasso(_LassoOrElasticNet):
    """Keeps the columns with a coefficient other than 0. Classes are fitted as 0/1 indicators.

    Counts are fitted by Poisson loss and survival by Cox's. Several targets share one set of columns.
    """

    method: Literal["lasso"] = "lasso"

    def _l1_ratios(self, data: Dataset) -> list[float]:
        return [1.0]


class ElasticNet(_LassoOrElasticNet):
    """Lasso with a squared penalty too, which keeps correlated columns together."""

    method: Literal["elastic_net"] = "elastic_net"
    l1_ratio: float | None = Field(
        None, gt=0, le=1, description="The Lasso share of the penalty. Left out, it is chosen by cross-validation."
    )

    def _l1_ratios(self, data: Dataset) -> list[float]:
        if self.l1_ratio is not None:
            return [self.l1_ratio]
        if not data.target.fits_least_squares or self._scales_targets(data):
            return list(L1_RATIOS)
        # The candidates are meant for a target of unit variance; converted, they give one selection in any unit.
        unit = float(np.sqrt(np.mean(_centre_and_spread(data)[1] ** 2)))
        return [share * unit / (share * unit + (1 - share)) for share in L1_RATIOS]

    def _settings(self, alpha: float, l1_ratio: float) -> dict[str, JsonValue]:
        return {"alpha": alpha, "l1_ratio": l1_ratio}
