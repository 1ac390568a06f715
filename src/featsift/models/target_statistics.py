"""A column with many levels, as a model can use it: each level's mean target, shrunk towards the overall mean.

A training row's statistic comes from other rows only: other groups, or other periods. A model therefore learns to
trust it just as far as it will hold for new rows.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse

from featsift.arrays import Floats, Ints
from featsift.dataset.folds import hashed_parts, time_blocks
from featsift.dataset.rows import Rows
from featsift.replay.encoding import as_levels, column_type, present

# Up to this many levels, a model can learn each one for itself.
FEW_LEVELS = 32
PARTS = 5
# Many classes or targets are summed up in this many statistics.
MOST_STATISTICS = 3
# Whole numbers are labels where their levels explain this many times as much as ranges of them do, and the lead is
# this many standard errors.
LABEL_LEAD, LABEL_Z = 1.25, 3.0


def label_codes(column: pl.Series) -> Ints:
    """0 for a missing value, and otherwise the value's rank among the distinct ones, from 1."""
    values = present(column) if column_type(column.dtype) in ("integer", "float") else as_levels(column)
    return values.rank("dense").fill_null(0).to_numpy().astype(np.intp)


@dataclass(frozen=True)
class TargetStatistics:
    """In standard deviations of the target. A level that the rows lack has 0."""

    training: Floats  # rows by statistics, cross-fitted
    by_level: Floats  # from all the rows, with a last entry for any higher code

    @staticmethod
    def of(codes: Ints, rows: Rows, seed: int = 0) -> "TargetStatistics":
        """`codes` has a level from 0 for each of the rows, which must all be training rows."""
        return _fitted(codes, _residuals(codes, rows), rows.weights_or_ones, _parts(rows, seed))

    def of_codes(self, codes: Ints) -> Floats:
        """Rows by statistics, for rows that took no part in the fit."""
        return self.by_level[np.minimum(codes, len(self.by_level) - 1)]


def is_label(values: Floats, rows: Rows, seed: int = 0) -> bool:
    """Whether these are whole numbers that predict better as labels than as amounts. NaN is a missing value."""
    known = values[np.isfinite(values)]
    if not known.size or known.max() - FEW_LEVELS < known.min() or (known != np.round(known)).any():
        return False
    levels, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if not FEW_LEVELS < len(levels) < 0.9 * len(values):
        return False
    ranges = ((np.cumsum(sizes) - sizes) * FEW_LEVELS // len(values))[codes]
    residuals, weights, parts = _residuals(codes, rows), rows.weights_or_ones, _parts(rows, seed)
    as_labels, as_amounts = (
        weights * (residuals**2 - (residuals - _fitted(one, residuals, weights, parts).training) ** 2).sum(axis=1)
        for one in (codes, ranges)
    )
    lead = as_labels - as_amounts
    return bool(
        lead.mean() > LABEL_Z * lead.std() / np.sqrt(len(lead)) and as_labels.sum() > LABEL_LEAD * abs(as_amounts.sum())
    )


def _residuals(codes: Ints, rows: Rows) -> Floats:
    """Rows by statistics: what a constant gets wrong, under the target's own loss."""
    loss = rows.target.standardised().loss(rows.weights)
    residuals = -loss.derivatives(loss.constant())[0]
    residuals = residuals.T / (np.sqrt(np.mean(residuals**2 @ loss.shares)) or 1.0)
    return np.asarray(residuals @ _directions(codes, residuals, rows.weights_or_ones))


def _parts(rows: Rows, seed: int) -> Ints:
    if rows.time is not None and rows.groups is None:
        return time_blocks(rows.time, PARTS)
    return hashed_parts(rows.changed(groups=rows.units), PARTS, seed)


def _sums(codes: Ints, amounts: Floats, weights: Floats, levels: int) -> Floats:
    """Levels by the columns of `amounts`."""
    by_level = scipy.sparse.csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(levels, len(codes)))
    return np.asarray(by_level @ amounts)


def _directions(codes: Ints, residuals: Floats, weights: Floats) -> Floats:
    """Outputs by statistics: the mixtures of outputs in which the levels differ most, the strongest first."""
    sizes = np.bincount(codes, weights)
    scaled = _sums(codes, residuals, weights, len(sizes))[sizes > 0] / np.sqrt(sizes[sizes > 0, None])
    return np.asarray(np.linalg.eigh(scaled.T @ scaled)[1][:, : -MOST_STATISTICS - 1 : -1])


def _fitted(codes: Ints, residuals: Floats, weights: Floats, parts: Ints) -> TargetStatistics:
    weights, levels = weights / weights.mean(), int(codes.max()) + 2
    with_count = np.column_stack([np.ones(len(codes)), residuals])
    by_part = _sums(parts * levels + codes, with_count, weights, PARTS * levels).reshape(PARTS, levels, -1)
    whole = by_part.sum(axis=0)
    prior = _prior_rows(whole[:, :1], whole[:, 1:], weights @ residuals**2)

    def shrunken(sums: Floats) -> Floats:
        sizes, totals = sums[:, :1], sums[:, 1:]
        return np.asarray((totals - sizes * totals.sum(axis=0) / max(sizes.sum(), 1e-12)) / (sizes + prior))

    return TargetStatistics(np.array([shrunken(whole - part) for part in by_part])[parts, codes], shrunken(whole))


def _prior_rows(sizes: Floats, totals: Floats, squares: Floats) -> Floats:
    """How many rows the overall mean is worth: the variance within levels over that between them, by one-way ANOVA."""
    rows, levels = sizes.sum(), np.count_nonzero(sizes)
    between = (totals**2 / np.maximum(sizes, 1e-12)).sum(axis=0)
    within = np.maximum(squares - between, 0.0) / max(rows - levels, 1.0)
    spread = (between - (levels - 1) * within) / max(rows - (sizes**2).sum() / rows, 1e-12)
    return np.asarray(np.clip(within / np.maximum(spread, 1e-12), 0.1, rows))
