"""Linear discriminants from the class means and one pooled scatter."""

from typing import Literal

import numpy as np
from pydantic import Field

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.errors import InputError, quoted
from featsift.methods.fit import Fit
from featsift.methods.reduction.base import Reducer, fewer_components, signed
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.linear import Dual, eigen

# Enough to solve past columns that repeat each other, and too little to show in any other result.
LEAST_SHRINKAGE = 1e-8


class Lda(Reducer):
    """Replaces the columns by the directions that best part the classes, with unit variance within the classes."""

    serves = ("classification",)

    method: Literal["lda"] = "lda"
    components: int | None = Field(None, ge=1, description="At most, and by default, one fewer than the classes.")
    shrinkage: float | None = Field(
        None,
        ge=0,
        le=1,
        description="How far the covariance within classes is drawn to its diagonal. Left out: 0, or the oracle "
        "approximating estimate where the columns outnumber the rows less the classes.",
    )

    def check(self, target: TargetRecord | None) -> None:
        super().check(target)
        if target and target.classes and self.components and self.components >= len(target.classes):
            raise InputError(
                f"components is {self.components}, but target {quoted(target.name)} has {len(target.classes)} "
                f"classes, which allow at most {len(target.classes) - 1}."
            )

    def _reduce(self, data: Dataset) -> Fit:
        system = least_squares(data, standardize=True)
        spread, axes = eigen(system.yy)
        to_classes = (axes / np.sqrt(spread))[:, : data.target.classes - 1]
        between = system.xy @ to_classes  # the covariance of the class means is between @ between.T
        within = np.sqrt(np.maximum(system.variance - (between**2).sum(axis=1), 1e-12))
        varies = system.variance > 0
        if isinstance(system, Dual) and system.count < len(between):
            residual = (system.x - system.y @ to_classes @ between.T) / within
            scatter = residual @ residual.T
        else:
            residual = None
            scatter = (system.gram() - between @ between.T) / np.outer(within, within)
        between = between / within[:, None]
        spare = system.count - data.target.classes
        shrinkage = self.shrinkage
        if shrinkage is None:
            shrinkage = _oracle_shrinkage(scatter, int(varies.sum()), spare) if varies.sum() >= spare else 0.0
        pull = max(shrinkage, LEAST_SHRINKAGE)
        shrunk = (1 - pull) * scatter + pull * np.eye(len(scatter))
        if residual is None:
            solved = np.linalg.solve(shrunk, between)
        else:
            solved = (between - (1 - pull) * residual.T @ np.linalg.solve(shrunk, residual @ between)) / pull
        separation, mixes = eigen((between.T @ solved + solved.T @ between) / 2)
        if not separation.size:
            raise InputError("the classes have the same mean in every column, so no direction parts them.")
        count = min(self.components or len(separation), len(separation))
        unbiased = np.sqrt(max(spare, 1) / system.count)
        loadings = solved @ (mixes / np.sqrt(separation))[:, :count] * (unbiased * varies / within)[:, None]
        fit = self._explained(
            self._project(data, system.centre, system.scale, signed(loadings)), separation, separation.sum()
        )
        return fit.plus(chosen={"shrinkage": shrinkage}, warnings=fewer_components(self.name, self.components, count))


def _oracle_shrinkage(scatter: Floats, width: int, rows: int) -> float:
    """Chen, Wiesel, Eldar and Hero's estimate. It needs only traces, which the dual matrix shares."""
    trace, squares = float(np.trace(scatter)), float((scatter**2).sum())
    excess = (max(rows, 1) + 1) * (squares - trace**2 / width)
    return min((squares + trace**2) / excess, 1.0) if excess > 0 else 1.0
