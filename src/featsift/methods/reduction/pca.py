"""Principal components, exact, from the covariance or its dual."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.errors import quoted
from featsift.findings import Answer, Finding
from featsift.methods.base import EVERY_TARGET
from featsift.methods.fit import Fit
from featsift.methods.reduction.base import Reducer, fewer_components, signed
from featsift.statistics.ties import ROUNDING

# Units rule where the columns with this many times the median variance hold this share of it all.
RULING_FACTOR, RULING_SHARE = 100, 0.25


class Pca(Reducer):
    """Replaces the columns by their principal components. Each component's largest loading is positive."""

    serves = (*EVERY_TARGET, None)
    example = {"components": 3, "standardize": True}

    method: Literal["pca"] = "pca"
    components: Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, le=1)] = Field(
        0.95, description="A count, or as a decimal the share of variance to keep."
    )
    standardize: bool | None = Field(
        None, description="Scale each column to unit variance first. Left out, it is on where one unit would rule."
    )
    whiten: bool = Field(False, description="Scale each component to unit variance.")

    def _reduce(self, data: Dataset) -> Fit:
        ruling = _ruling_unit(self.name, data) if self.standardize is None else []
        standardize = bool(self.standardize or ruling)
        system = least_squares(data, standardize)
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
            chosen={"standardize": standardize}, warnings=[*warnings, *ruling]
        )


def _ruling_unit(step: str, data: Dataset) -> list[Finding]:
    variance = data.layout.total(data.profile.squares)
    varying = np.sort(variance[variance > 0])
    # A few columns in one large unit rule together, though none of them holds much of the variance alone.
    large = varying[varying >= RULING_FACTOR * varying[(len(varying) - 1) // 2]]
    if large.sum() < RULING_SHARE * varying.sum():
        return []
    name = data.columns[int(variance.argmax())]
    message = (
        f"the columns were standardised, because their units would decide the components: {quoted(name)} alone holds "
        f"{varying[-1] / varying.sum():.0%} of the variance."
    )
    answer = Answer(when="If they share one unit", changes={f"steps.{step}.standardize": False})
    return [Finding(code="units_dominate", kind="handled", column=name, message=message, answers=[answer])]
