"""Lasso and Elastic Net, cross-validated on the folds' statistics."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares, least_squares_fold
from featsift.dataset.folds import Split
from featsift.methods.embedded.penalised import Penalised, not_converged, walk_path
from featsift.methods.ranking import Evidence
from featsift.models.curve import Curve
from featsift.models.solvers.quadratic import elastic_net
from featsift.replay.encoding import Floats
from featsift.schemas.manifest import RunWarning
from featsift.statistics.linear import Linear

ALPHAS_PER_DECADE = 20
L1_RATIOS = (1.0, 0.95, 0.8, 0.5, 0.2)


@dataclass(frozen=True)
class _Path:
    l1_ratio: float
    alphas: Floats
    curve: Curve


def _solve(system: Linear, alpha: float, l1_ratio: float, start: Floats | None, exact: bool) -> tuple[Floats, bool]:
    return elastic_net(system, alpha * l1_ratio, alpha * (1 - l1_ratio), start, exact)


def _walk(
    data: Dataset, standardize: bool, l1_ratio: float, split: Split, alphas: Floats, start: Floats | None
) -> tuple[Floats, Floats | None]:
    train, test = least_squares_fold(data, split, standardize)
    errors = []
    for alpha in alphas:
        start, _ = _solve(train, alpha, l1_ratio, start, exact=False)
        errors.append(test.error(start))
    return np.array(errors), start


def _alphas(system: Linear, l1_ratio: float) -> Floats:
    """From the alpha that leaves no column, down to where hardly any penalty is left."""
    top = float(np.abs(system.xy).max()) / l1_ratio
    bottom = top * (1e-4 if system.count > len(system.xy) else 1e-2)
    if l1_ratio < 1:
        # The squared penalty does not grow with the target's unit, so a large unit needs a longer path.
        bottom = min(bottom, 1e-3 * float(system.variance.max()) / (1 - l1_ratio))
    return np.geomspace(top, bottom, min(round(ALPHAS_PER_DECADE * np.log10(top / bottom)), 200) + 1)


class _SparseLeastSquares(Penalised):
    alpha: float | None = Field(
        None, gt=0, description="The penalty, as in scikit-learn. Left out, it is chosen by cross-validation."
    )

    def _l1_ratios(self, system: Linear) -> list[float]:
        raise NotImplementedError

    def _settings(self, alpha: float, l1_ratio: float) -> dict[str, float]:
        return {"alpha": alpha}

    def evidence(self, data: Dataset) -> Evidence:
        system = least_squares(data, self.standardize)
        ratios = self._l1_ratios(system)
        warnings: list[RunWarning] = []

        def solve(alpha: float, l1_ratio: float) -> Floats:
            coefficients, converged = _solve(system, alpha, l1_ratio, None, exact=True)
            warnings[:] = [] if converged else [not_converged(self.method)]
            return coefficients

        if (self.alpha is not None and len(ratios) == 1) or not system.xy.any():
            alpha = self.alpha or 1.0
            return self._weigh(data, solve(alpha, ratios[0]), self._settings(alpha, ratios[0]), warnings=warnings)
        paths = []
        for l1_ratio in ratios:
            alphas = _alphas(system, l1_ratio) if self.alpha is None else np.array([self.alpha])
            walk = partial(_walk, data, self.standardize, l1_ratio)
            paths.append(_Path(l1_ratio, alphas, walk_path(data, alphas, walk, ALPHAS_PER_DECADE)))
        path = paths[Curve(np.column_stack([one.curve.errors[:, one.curve.best] for one in paths])).best]
        index, coefficients, weak = self._choose(path.curve, lambda at: solve(path.alphas[at], path.l1_ratio))
        chosen = self._settings(float(path.alphas[index]), path.l1_ratio)
        return self._weigh(data, coefficients, chosen, path.curve.table(index, alpha=path.alphas), [*weak, *warnings])


class Lasso(_SparseLeastSquares):
    """Keeps the columns with a coefficient other than 0. Classes are fitted as 0/1 indicators."""

    method: Literal["lasso"] = "lasso"

    def _l1_ratios(self, system: Linear) -> list[float]:
        return [1.0]


class ElasticNet(_SparseLeastSquares):
    """Lasso with a squared penalty too, which keeps correlated columns together."""

    method: Literal["elastic_net"] = "elastic_net"
    l1_ratio: float | None = Field(
        None, gt=0, le=1, description="The Lasso share of the penalty. Left out, it is chosen by cross-validation."
    )

    def _l1_ratios(self, system: Linear) -> list[float]:
        if self.l1_ratio is not None:
            return [self.l1_ratio]
        # The candidates are meant for a target of unit variance; converted, they give one selection in any unit.
        unit = float(np.sqrt(np.diag(system.yy).mean())) or 1.0
        return [share * unit / (share * unit + 1 - share) for share in L1_RATIOS]

    def _settings(self, alpha: float, l1_ratio: float) -> dict[str, float]:
        return {"alpha": alpha, "l1_ratio": l1_ratio}
