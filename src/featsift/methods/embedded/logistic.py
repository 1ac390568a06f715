"""Sparse logistic regression."""

from typing import ClassVar, Literal

from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.methods.embedded.l1 import RELAX, Search, SparseFit, sparse_penalty
from featsift.methods.embedded.penalised import Penalised
from featsift.methods.ranking import Evidence
from featsift.models.solvers.path import falling_strengths
from featsift.models.solvers.row_problem import RowProblem

WHEN = "Left out, it is on where `C` is left out and there are more than two classes, or bins."


class SparseSoftmax(Penalised):
    serves = ("classification",)
    has_bins: ClassVar[bool] = False

    C: float | None = Field(
        None, gt=0, description="The inverse penalty, as in scikit-learn. Left out, it is chosen by cross-validation."
    )
    grouped: bool | None = Field(
        None, description=f"Penalise all the coefficients of a column, over its levels and the classes, as one. {WHEN}"
    )
    relax: bool | None = Field(None, description=f"{RELAX} {WHEN}")

    def _model(self, data: Dataset, problem: RowProblem) -> tuple[Evidence, SparseFit]:
        # A column stays while any of its coefficients does, so each of them is one more chance for a false column.
        by_default = self.C is None and (data.target.classes > 2 or self.has_bins)
        grouped, relax = (by_default if given is None else given for given in (self.grouped, self.relax))
        penalty = sparse_penalty(data, self.standardize, grouped, grouped and data.target.classes > 2)
        search, weight = Search(problem, [penalty], relax), data.rows.weight
        if self.C is not None or not search.largest[0]:
            fit, path = search.at(1 / ((self.C or 1.0) * weight)), None
        else:
            smallest = search.largest[0] * (1e-3 if len(data.rows) > data.layout.width else 1e-2)
            fit = search.best([falling_strengths(search.largest[0], smallest)], self.rule)
            path = fit.path.curve.table(fit.candidate, C=1 / (fit.path.strengths * weight)) if fit.path else None
        inverse = self.C if self.C and not fit.warnings else 1 / (fit.strength * weight)
        chosen = {"C": inverse, "grouped": grouped, "relax": relax}
        return self._weigh(data, fit.slopes, chosen, path, fit.warnings), fit

    def _problem(self, data: Dataset) -> RowProblem:
        return RowProblem(data, data.splits if self.C is None else (), self.standardize)


class Logistic(SparseSoftmax):
    """Keeps the columns with a coefficient other than 0. More than two classes are fitted as one multinomial."""

    method: Literal["logistic"] = "logistic"

    def evidence(self, data: Dataset) -> Evidence:
        return self._model(data, self._problem(data))[0]
