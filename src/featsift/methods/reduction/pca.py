"""Principal components, exact, from the covariance or its dual."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.methods.base import EVERY_TARGET
from featsift.methods.fit import Fit
from featsift.methods.reduction.base import Reducer, fewer_components, signed
from featsift.statistics.linear import Linear
from featsift.statistics.ties import ROUNDING


class Pca(Reducer):
    """Replaces the columns by their principal components. Each component's largest loading is positive."""

    serves = (*EVERY_TARGET, None)
    example = {"components": 3, "standardize": True}

    method: Literal["pca"] = "pca"
    components: Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, le=1)] = Field(
        0.95, description="A count, or as a decimal the share of variance to keep."
    )
    standardize: bool = Field(False, description="Scale each column to unit variance first.")
    whiten: bool = Field(False, description="Scale each component to unit variance.")

    def _reduce(self, data: Dataset) -> Fit:
        system = least_squares(data, self.standardize)
        values, vectors = system.spectrum()
        if isinstance(self.components, int):
            count = min(self.components, len(values))
            warnings = fewer_components(self.name, self.components, len(values))
        else:
            count, warnings = int((np.cumsum(values) < self.components * values.sum() * (1 - ROUNDING)).sum()) + 1, []
        variance = values * system.count / (system.count - 1)
        loadings = signed(vectors[:, :count]) * (system.variance[:, None] > 0)
        fit = self._project(
            data, system.centre, system.scale, loadings / np.sqrt(variance[:count]) if self.whiten else loadings
        )
        return self._explained(fit, variance, variance.sum()).plus(
            warnings=[*warnings, *_unit_warnings(self.name, data, system)]
        )


def _unit_warnings(step: str, data: Dataset, system: Linear) -> list[Finding]:
    variance = data.layout.total(system.variance)
    varying = np.sort(variance[variance > 0])
    if varying[-1] < 100 * varying[(len(varying) - 1) // 2] or varying[-1] < 0.25 * varying.sum():
        return []
    name = data.columns[int(variance.argmax())]
    message = (
        f"{quoted(name)} alone holds {varying[-1] / varying.sum():.0%} of the variance, so the columns' units "
        "decide the components. Unless they share one unit, run with:"
    )
    return [Finding(code="units_dominate", column=name, message=message, fix={f"steps.{step}.standardize": True})]
