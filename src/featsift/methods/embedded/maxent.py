"""A conditional maximum-entropy model over binary feature functions."""

from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import Bins, binned, bins_of
from featsift.methods.embedded.logistic import SparseSoftmax
from featsift.methods.ranking import Evidence
from featsift.models.solvers.softmax import Coefficients
from featsift.replay.encoding import Floats


class Maxent(SparseSoftmax):
    """Fits p(class | row) from functions that pair one level or bin of a column with one class.

    A sparse penalty drops functions, and a column stays while any of its functions does. It sees steps and curves
    that `logistic` misses, but no interactions.
    """

    method: Literal["maxent"] = "maxent"
    standardize: bool = Field(False, description="Scale each function to unit variance, which favours the rare ones.")
    bins: int = Field(5, ge=2, le=32, description="Equally full bins for each number. Missing is one more.")

    def evidence(self, data: Dataset) -> Evidence:
        bins = bins_of(data, self.bins, None)
        coded = binned(data, bins)
        evidence, model = self._model(coded)
        tables = {name: table for name, table in evidence.tables.items() if name != "coefficients"}
        return replace(evidence, tables={**tables, "functions": self._functions(coded, bins, model)})

    def _functions(self, coded: Dataset, bins: Bins, model: Coefficients) -> pl.DataFrame:
        """Each function's weight, and its expectation in the data and under the model."""
        rows, classes = coded.rows, [str(name) for name in (coded.target.record and coded.target.record.classes) or ()]
        (problem,) = self._problems(coded, np.arange(len(rows)))
        share = rows.shares[:, None]
        weights: Floats = model.slopes if rows.target.classes > 2 else np.column_stack([0 * model.slopes, model.slopes])
        functions = [(name, _label(bins, name, int(code or 0))) for name, code in coded.layout.encoded_names()]
        return pl.DataFrame(
            {
                "feature": [name for name, _ in functions for _ in classes],
                "bin": [label for _, label in functions for _ in classes],
                "class": classes * len(functions),
                "weight": weights.ravel(),
                "empirical": (coded.matrix.T @ (rows.target.matrix() * share)).ravel(),
                "expected": (coded.matrix.T @ (problem.chances(model) * share)).ravel(),
            }
        )


def _label(bins: Bins, name: str, code: int) -> str:
    if name in bins.levels:
        level = [*bins.levels[name], "(a rare level)"][code]
        return "(missing)" if level is None else level
    bounds = [-np.inf, *bins.edges[name], np.inf]
    return f"[{bounds[code]:.6g}, {bounds[code + 1]:.6g})" if code + 1 < len(bounds) else "(missing)"
