"""The `auto` step."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from featsift.dataset.blocks import sampled
from featsift.dataset.dataset import Dataset
from featsift.methods.base import Method
from featsift.methods.combined.auto.marks import Standing
from featsift.methods.combined.auto.orders import Orders
from featsift.methods.combined.auto.race import Effort, Result, curve, race
from featsift.methods.fit import Fit, selection
from featsift.methods.ranking import size_warnings

EFFORTS = {"fast": Effort(30, 1, 0), "normal": Effort(100, 2, 400), "thorough": Effort(300, 6, 4000)}
# Without k, the contenders meet at these sizes, and the winner is then tried at all.
TRIAL_SIZES = (4, 12, 36)
PATIENCE = 6


class Auto(Method):
    """Races eight ways of ranking by inner cross-validation, judged by the better of a linear model and extra trees.

    They are univariate, redundancy-aware, stepwise ridge, sparse linear, forest, boosting and two blends. Clear
    losers leave early, and on few rows the simpler contender wins unless another clearly does.
    """

    family = "search"
    example = {"k": 3, "effort": "fast"}

    method: Literal["auto"] = "auto"
    k: int | None = Field(
        None, ge=1, description="How many columns to keep. Left out: the fewest within one standard error of the best."
    )
    effort: Literal["fast", "normal", "thorough"] = Field(
        "normal",
        description="30, 100 or 300 trees a model, and up to 1, 2 or 6 repeats of the cross-validation on few rows.",
    )
    sample: int | None = Field(5000, ge=100, description="Use a seeded sample of this many rows; null uses all.")

    def _fit(self, data: Dataset) -> Fit:
        effort, width, fixed = EFFORTS[self.effort], len(data.columns), int(data.must_keep.sum())
        rows = sampled(data, self.sample)
        asked = [self.k] if self.k else [fixed + size for size in TRIAL_SIZES]
        sizes = sorted({min(max(size, fixed), width) for size in asked})
        result = race(rows, sizes, effort)
        if self.k:
            size = sizes[0]
            tried = sorted({min(max(round(size * share), fixed, 1), width) for share in (0.1, 0.25, 0.5, 1, 2)})
            standings = curve(rows, result, tried, effort.trees, len(tried))
        else:
            standings = curve(rows, result, _ladder(fixed, width), effort.trees, PATIENCE)
            best = max(standings.values(), key=lambda standing: standing.score)
            size = next(size for size, one in standings.items() if one.score >= best.score - best.standard_error())
        order = Orders(rows, sizes[0], sizes[-1], 2 * effort.trees).of(result.winner)
        index = np.argsort(order)
        limit = f"only {size} are kept" if self.k else f"the first {size} do as well as any more"
        reasons = [
            f"ranks {at + 1} of {width} by {result.winner}, which won the race"
            + ("" if at < size else f", and {limit}")
            for at in index.tolist()
        ]
        fit = selection(data, 1 - index / width, index < size, reasons, order=order)
        tables = {"leaderboard": _leaderboard(result, sizes[-1]), "curve": _curve_table(standings, size)}
        return fit.plus(tables, {"k": self.k or size}, size_warnings(data, self.k, size))


def _ladder(fixed: int, width: int) -> list[int]:
    """Every size up to about a dozen, then steps of a fifth."""
    sizes = [max(fixed, 1)]
    while sizes[-1] < width:
        sizes.append(min(sizes[-1] + max((sizes[-1] - fixed) // 5, 1), width))
    return sizes


def _leaderboard(result: Result, size: int) -> pl.DataFrame:
    rows = [
        {"candidate": name, "size": size, **_figures(one), "rounds": one.rounds, "chosen": name == result.winner}
        for name, one in result.standings.items()
    ]
    return pl.DataFrame(rows).sort("rounds", "inner_score", descending=True, maintain_order=True)


def _curve_table(standings: dict[int, Standing], chosen: int) -> pl.DataFrame:
    return pl.DataFrame([{"size": size, **_figures(one), "chosen": size == chosen} for size, one in standings.items()])


def _figures(standing: Standing) -> dict[str, float]:
    return {"inner_score": standing.score, "standard_error": standing.standard_error()}
