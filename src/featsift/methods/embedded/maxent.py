"""A conditional maximum-entropy model over binary feature functions."""

from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import Bins, binned, bins_of
from featsift.methods.embedded.l1 import SparseFit
from featsift.methods.embedded.logistic import SparseSoftmax
from featsift.methods.ranking import Evidence
from featsift.models.solvers.problem import Problem
from featsift.statistics.linear import unit_scale


class Maxent(SparseSoftmax):
    """Fits p(class | row) from functions that pair one level or bin of a column with one class.

    A column stays while any of its functions does, so by default they are penalised together. It sees steps and
    curves that `logistic` misses, but no interactions.
    """

    takes_sparse = False
    has_bins = True

    method: Literal["maxent"] = "maxent"
    standardize: bool = Field(False, description="Scale each function to unit variance, which favours the rare ones.")
    bins: int = Field(5, ge=2, le=32, description="Equally full bins for each number. Missing is one more.")

    def evidence(self, data: Dataset) -> Evidence:
        bins = bins_of(data, self.bins, None)
        coded = binned(data, bins)
        problem = self._problem(coded)
        evidence, fit = self._model(coded, problem)
        tables = {name: table for name, table in evidence.tables.items() if name != "coefficients"}
        shown = replace(bins, levels={name: data.shown_levels(name, own) for name, own in bins.levels.items()})
        return replace(evidence, tables={**tables, "functions": self._functions(coded, shown, problem, fit)})

    def _functions(self, coded: Dataset, bins: Bins, problem: Problem, fit: SparseFit) -> pl.DataFrame:
        """Each function's weight, and its expectation in the data and under the model."""
        classes = list(coded.target.output_names)
        profile, total = coded.profile, coded.rows.weight
        empirical = profile.products / total + profile.target_mean * profile.mean
        # The loss's gradient is the model's expectation less the data's, once the centring and scaling are undone.
        gradient = problem.evaluate([fit.model], problem.columns)[0].gradient
        surplus = gradient[:, :-1] * unit_scale(profile.variance, self.standardize) + gradient[:, -1:] * profile.mean
        weights = fit.slopes
        if len(classes) == 2:
            weights, surplus = np.column_stack([0 * weights, weights]), np.vstack([-surplus, surplus])
        functions = [(name, _label(bins, name, int(code or 0))) for name, code in coded.layout.encoded_names()]
        return pl.DataFrame(
            {
                "feature": [name for name, _ in functions for _ in classes],
                "bin": [label for _, label in functions for _ in classes],
                "class": classes * len(functions),
                "weight": weights.ravel(),
                "empirical": empirical.T.ravel(),
                "expected": (empirical + surplus).T.ravel(),
            }
        )


def _label(bins: Bins, name: str, code: int) -> str:
    if name in bins.levels:
        level = [*bins.levels[name], "(a rare level)"][code]
        return "(missing)" if level is None else level
    bounds = [-np.inf, *bins.edges[name], np.inf]
    return f"[{bounds[code]:.6g}, {bounds[code + 1]:.6g})" if code + 1 < len(bounds) else "(missing)"
