"""The `auto` step."""

from typing import Literal

from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.combined.auto.blend import Effort
from featsift.methods.combined.auto.procedure import select
from featsift.methods.combined.auto.sample import sample_of
from featsift.methods.combined.auto.tables import curve, leaderboard, scores
from featsift.methods.fit import Fit
from featsift.methods.ranking import size_warnings

EFFORTS = {"fast": Effort(0.3, 60, 2), "normal": Effort(0.2, 150, 3), "thorough": Effort(0.1, 500, 5)}


class Auto(Method):
    """Keeps the columns that lower the held-out loss of a linear model blended with boosted trees.

    Recursive elimination makes a shortlist, shuffling tests each column on it, and the residuals are searched for
    rare flags and pairs of columns that were missed. It needs no tuning, and keeps nothing of pure noise.
    """

    family = "search"
    serves = EVERY_TARGET
    example = {"k": 3, "effort": "fast"}

    method: Literal["auto"] = "auto"
    k: int | None = Field(None, ge=1, description="How many columns to keep. Left out: all that are found to help.")
    effort: Literal["fast", "normal", "thorough"] = Field(
        "normal", description="Up to 60, 150 or 500 rounds of boosting a model, and 2, 3 or 5 rounds of tests."
    )
    sample: int | None = Field(
        20_000,
        ge=100,
        description="Use a seeded sample of about this many rows, which keeps rare classes and flags; null uses all.",
    )

    def _fit(self, data: Dataset) -> Fit:
        outcome = select(sample_of(data, self.sample), EFFORTS[self.effort], self.k)
        fit = scores(data, outcome, self.k)
        size = data.column_sets.count(fit.scores["kept"].to_numpy())
        tables = {"leaderboard": leaderboard(outcome), "curve": curve(outcome)}
        return fit.plus(tables, {"size": size}, size_warnings(self.name, data, self.k, size))
