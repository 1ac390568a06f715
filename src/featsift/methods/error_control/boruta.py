"""Keep every column that beats the best of its shuffled shadows more often than not."""

from functools import partial
from typing import Literal, TypedDict, cast

import numpy as np
import polars as pl
import scipy.special
from pydantic import Field, JsonValue

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.errors import counted, listed
from featsift.execution.parallel import each
from featsift.findings import Answer, Finding
from featsift.methods.base import Method
from featsift.methods.fit import Fit, selection
from featsift.models.boosted_trees import Boosting, boost
from featsift.models.estimators import shares
from featsift.models.tree_rows import tree_rows
from featsift.scoring.shuffling.rows import shuffled_rows
from featsift.statistics.ties import best_first

FEWEST_SHADOWS = 30
# Trees for each class. Each tree sees only some columns, and a column that marks one class must meet that class's.
FEWEST_TREES = 8
# Columns are confirmed or rejected only after every so many rounds, so that those rounds can run side by side.
FIRST_STAGE, STAGE = 6, 4
# Bins are learnt from this many quantiles of each column, so that no round sorts the rows again.
QUANTILES = 128
# Under `columns.group`, a leaf holds about as many rows as this many groups do.
GROUPS_IN_A_LEAF = 8
# Each tree sees as many distinct rows as a bootstrap sample holds.
SHARE_OF_ROWS = 0.632


class ShadowRound(TypedDict):
    importances: list[float]  # of the columns not yet rejected
    bar: float  # the best shadow's


class _Tally:
    """The tally so far, for each column that varies."""

    def __init__(self, count: int) -> None:
        self.hits, self.rounds = np.zeros((2, count), dtype=np.intp)
        self.total = np.zeros(count)
        self.confirmed, self.rejected = np.zeros((2, count), dtype=bool)
        self.bars: list[float] = []

    @property
    def undecided(self) -> Mask:
        return ~(self.confirmed | self.rejected)

    def add(self, found: ShadowRound) -> None:
        playing = ~self.rejected
        self.rounds[playing] += 1
        self.hits[playing] += np.array(found["importances"]) > found["bar"]
        self.total[playing] += found["importances"]
        self.bars.append(found["bar"])

    def decide(self, significance: float) -> None:
        """Binomial tests against an even chance. Confirming is the costly error, so it is corrected by Bonferroni."""
        undecided = self.undecided
        self.confirmed |= undecided & (
            scipy.special.bdtr(self.rounds - self.hits, self.rounds, 0.5) * len(self.hits) < significance
        )
        self.rejected |= undecided & (scipy.special.bdtr(self.hits, self.rounds, 0.5) < significance / 2)


class Boruta(Method):
    """Keeps all relevant columns, copies included: those that boosted trees use more than any shuffled column.

    Under `columns.group`, shadows are shuffled a group at a time.
    Columns still tentative at the end stay if they won most of their rounds.
    """

    family = "embed"
    holds_rows = True
    example = {"trees": 30}

    method: Literal["boruta"] = "boruta"
    rounds: int = Field(30, ge=1, description="The most times to shuffle the shadows and grow trees.")
    trees: int = Field(60, ge=FEWEST_TREES, description="Trees to grow in each round; at least 8 for each class.")
    significance: float = Field(0.05, gt=0, lt=0.5, description="The level of the tests that confirm and reject.")

    def _fit(self, data: Dataset) -> Fit:
        tally = _Tally(len(tree_rows(data).columns))
        recalled = [cast("ShadowRound", entry) for entry in data.journal.recall()]
        for stage in np.split(np.arange(self.rounds), range(FIRST_STAGE, self.rounds, STAGE)):
            if not tally.undecided.any():
                break
            done = recalled[stage[0] : stage[-1] + 1]
            work = partial(self._round, data, np.flatnonzero(~tally.rejected))
            fresh = each(
                work, stage[len(done) :].tolist(), f"{counted(int(tally.undecided.sum()), 'column')} undecided"
            )
            for found in fresh:
                data.journal.record(cast("JsonValue", found))
            for found in done + fresh:
                tally.add(found)
            tally.decide(self.significance)
        return _as_fit(data, tally, {f"steps.{self.name}.rounds": 2 * self.rounds})

    def guarantee(self, fit: Fit) -> str:
        return f"the significance level of {self.significance:g}"

    def _round(self, data: Dataset, playing: Ints, number: int) -> ShadowRound:
        rows, random = tree_rows(data), np.random.default_rng([data.seed, number])
        height, width = rows.x.shape
        # Rejected columns keep their shadows: the luckiest of many columns must face the luckiest of as many.
        copies = -(-FEWEST_SHADOWS // width)
        sources = np.concatenate([playing, np.tile(np.arange(width), copies)])
        # LightGBM gives a tied split to the earlier column, so no side may always come first.
        index = random.permutation(len(sources))
        x = np.empty((len(sources), height), dtype=np.float32)
        x[index[: len(playing)]] = rows.x.T[playing]
        for shadows in np.split(index[len(playing) :], copies):
            x[shadows] = rows.x.T[:, shuffled_rows(data.rows, random)]
        loss, leaf_rows = rows.target.loss(rows.weights), rows.rare_flag_leaf
        if leaf_rows is None and data.rows.groups is not None:
            # Small leaves would learn the groups by heart, and reward any column that tells them apart.
            leaves = max(len(np.unique(data.rows.groups)) // GROUPS_IN_A_LEAF, 4)
            leaf_rows = max(int(SHARE_OF_ROWS * height / leaves), min(height // 20, 20))
        # Many small, coarse trees: the question is whether a column helps at all, not how much.
        settings = Boosting(
            rounds=max(self.trees // len(loss.baseline()), FEWEST_TREES),
            learning_rate=0.05,
            leaf_rows=leaf_rows,
            bins=min(max(height // 128, 15), 63),
            share_of_columns=0.3,
            share_of_rows=SHARE_OF_ROWS,
            tree_for_each_output=True,
        )
        quantiles = _quantiles(data)[:, sources[np.argsort(index)]]
        gains = shares(boost(x.T, loss, int(random.integers(2**31)), settings, bins_from=quantiles).gains())[index]
        return ShadowRound(importances=gains[: len(playing)].tolist(), bar=float(gains[len(playing) :].max()))


def _quantiles(data: Dataset) -> Floats:
    """From each column's least value to its greatest, then a missing value where it has one."""

    def compute() -> Floats:
        ordered = np.sort(tree_rows(data).x, axis=0)
        indices = np.linspace(0, (~np.isnan(ordered)).sum(axis=0) - 1, min(QUANTILES, len(ordered)))
        return np.vstack([np.take_along_axis(ordered, indices.round().astype(np.intp), axis=0), ordered[-1]])

    return data.remember("tree quantiles", compute)


def _as_fit(data: Dataset, tally: _Tally, more_rounds: dict[str, JsonValue]) -> Fit:
    varying, count = tree_rows(data).columns, len(data.columns)
    hits, rounds = np.zeros((2, count), dtype=np.intp)
    hits[varying], rounds[varying] = tally.hits, tally.rounds
    score, status = np.zeros(count), np.full(count, "rejected", dtype="U9")
    score[varying] = tally.total / tally.rounds
    status[varying[tally.confirmed]], status[varying[tally.undecided]] = "confirmed", "tentative"
    tentative = status == "tentative"
    kept = (status == "confirmed") | (tentative & (2 * hits > rounds))
    reasons = [
        f"{decision}: it beat the best shadow in {won} of {counted(played, 'round')}"
        + (f", which is {'' if stays else 'not '}more than half" if decision == "tentative" else "")
        if played
        else "rejected: it has the same value in every row, or none"
        for decision, won, played, stays in zip(status, hits.tolist(), rounds.tolist(), kept, strict=True)
    ]
    warnings = []
    # A set with a confirmed column is settled, whatever its other columns do.
    tentative &= ~data.column_sets.whole(status == "confirmed")
    if tentative.any():
        message = (
            f"{counted(int(tentative.sum()), 'column')} stayed tentative after {counted(len(tally.bars), 'round')}: "
            f"{listed(data.columns[column] for column in np.flatnonzero(tentative))}. "
            f"Kept for winning most rounds: {int((tentative & kept).sum())}."
        )
        answer = Answer(when="To try to settle them with more rounds", changes=more_rounds)
        warnings.append(Finding(code="tentative", kind="information", message=message, answers=[answer]))
    order = best_first(kept * 1.0, (status != "rejected") * 1.0, score)
    fit = selection(data, score, kept, reasons, order=order, extra={"status": status, "hits": hits, "rounds": rounds})
    shadows = {"round": range(1, len(tally.bars) + 1), "best_shadow": tally.bars}
    return fit.plus({"shadows": pl.DataFrame(shadows, {"round": pl.Int64, "best_shadow": pl.Float64})}, None, warnings)
