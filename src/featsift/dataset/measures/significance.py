"""P-values that hold where the textbook ones do not: under groups, weights, exposure, overdispersion and censoring.

Each column gets two score tests against the target's residuals, and the larger p-value counts. One takes its variance
from the clusters themselves and assumes no model, but is too hopeful about a rare flag and a rare outcome. The other
assumes one dispersion and one correlation within groups, and covers that case.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse
import scipy.special

from featsift.arrays import Floats, Ints
from featsift.dataset.blocks import whole_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import Association, with_target
from featsift.dataset.measures.bins import bins_of
from featsift.execution.progress import working
from featsift.replay.encoding import as_floats, level_codes
from featsift.statistics.centred import LARGEST, ratio, whitening
from featsift.statistics.clustered import ClusterScores

# A column's scores take clusters x terms numbers. Past this many, clusters are merged at random, which keeps them
# independent, but never to fewer than FEWEST_CLUSTERS.
MOST_SCORES, FEWEST_CLUSTERS = 2**18, 64
# Numbers are tested in blocks of about this many values.
BLOCK_VALUES = 1_000_000
# With fewer bins than this, a test would miss a U shape.
FEWEST_BINS = 4


def tested_association(data: Dataset) -> Association:
    """`with_target`, with p-values that can be relied on. Where the plain ones cannot, it reads the rows again."""
    found, rows = with_target(data), data.rows
    if rows.units is None and rows.weights is None and data.target.fits_least_squares:
        return found
    tests = _ScoreTests(data, data.target.codes)
    statistic, p_value = np.zeros((2, len(data.columns)))
    numbers, categories = np.flatnonzero(~data.layout.categorical), np.flatnonzero(data.layout.categorical)
    with working("testing columns", len(data.columns)) as advance:
        for indices, values in _number_blocks(data, numbers, max(len(rows), tests.scores_per_number)):
            statistic[indices], p_value[indices] = tests.of_numbers(values)
            advance(len(indices))
        for index, column in zip(categories, whole_columns(data.at(categories)), strict=True):
            # The rarest levels have the code -1, and count as one more level.
            statistic[[index]], p_value[[index]] = tests.of_codes(level_codes(column, data.layout.levels[column.name]))
            advance(1)
    if not data.target.fits_least_squares:
        # The plain correlation with residuals ignores that a row with more exposure or follow-up varies more.
        found = replace(found, trace=np.minimum(ratio(statistic, found.count), 1.0) * (found.trace > 0))
    return replace(found, robust_p_value=p_value)


def binned_p_values(data: Dataset, sample: int | None, labels: Ints | None = None) -> Floats:
    """For any shape of relation with the labels, or else with the target. All 0 where rows are independent.

    It is the groups that must fill the table here, so few groups get few bins.
    """
    if data.rows.units is None:
        return np.zeros(len(data.columns))
    count = max(round(min(len(np.unique(data.rows.units)), 1000) ** (1 / 3)), FEWEST_BINS)
    tests = _ScoreTests(data, data.target.bins(count) if labels is None else labels)
    bins, p_values = bins_of(data, count, sample), []
    with working("testing columns", len(data.columns)) as advance:
        for column in whole_columns(data):
            p_values.append(tests.of_codes(bins.only([column.name]).encode(column.to_frame())[0])[1])
            advance(1)
    return np.concatenate(p_values)


def _number_blocks(data: Dataset, numbers: Ints, height: int) -> Iterator[tuple[Ints, Floats]]:
    columns, step = whole_columns(data.at(numbers)), max(BLOCK_VALUES // height, 1)
    for start in range(0, len(numbers), step):
        yield numbers[start : start + step], np.column_stack([as_floats(one) for one in islice(columns, step)])


class _ScoreTests:
    """Against classes or bins where `labels` gives them, and otherwise against the target's own columns."""

    def __init__(self, data: Dataset, labels: Ints | None) -> None:
        rows, target = data.rows, data.target
        weights = rows.shares * len(rows)
        plain = labels is not None or target.fits_least_squares
        # The variance of each row's residual, up to one factor: for a count, the count that was expected.
        spread = np.ones(len(rows)) if plain else (loss := rows.loss()).derivatives(loss.constant())[1][0]
        self._mass = weights * spread
        total = max(float(self._mass.sum()), 1e-300)
        if labels is None:
            values = target.matrix()
            values = values - values[:1] * plain
            values -= np.outer(spread, weights @ values / total)
            values = values @ whitening((values.T * weights) @ values / total)
            self._target_freedom = values.shape[1]
            self._target = scipy.sparse.coo_array(values * weights[:, None] if values.size else (len(rows), 1))
        else:
            codes = np.unique(labels, return_inverse=True)[1]
            self._target_freedom = int(codes.max())
            scaled = weights / np.sqrt(np.bincount(codes, weights) / total)[codes]
            self._target = scipy.sparse.coo_array((scaled, (np.arange(len(rows)), codes)))
        self._width = int(self._target.shape[1])
        # Unequal weights raise the variance of every sum by Kish's design effect.
        self._unequal = max(float(weights @ self._mass) / total, 1e-300)
        units = np.arange(len(rows)) if rows.units is None else np.unique(rows.units, return_inverse=True)[1]
        self._units = np.random.default_rng(data.seed).permutation(int(units.max()) + 1)[units]
        self._grouped = rows.units is not None
        self._clusterings: dict[int, tuple[Any, Any, float]] = {}

    @property
    def scores_per_number(self) -> int:
        return self._cluster_count(1) * self._width

    def _cluster_count(self, encodings: int) -> int:
        # A power of 2, so that columns of about one size share their clusters.
        room = 2 ** int(np.log2(max(MOST_SCORES / (encodings * self._width), FEWEST_CLUSTERS)))
        return int(min(self._units.max() + 1, room))

    def _clusters(self, encodings: int) -> tuple[Any, Any, float]:
        """Matrices that sum a column by cluster, times the target and alone; and the target's correlation in them."""
        count = self._cluster_count(encodings)
        if count not in self._clusterings:
            cluster, target, height = self._units % count, self._target, len(self._mass)
            with_target = scipy.sparse.csr_array(
                (target.data, (cluster[target.row] * self._width + target.col, target.row)),
                (count * self._width, height),
            )
            alone = scipy.sparse.csr_array((self._mass, (cluster, np.arange(height))), (count, height))
            totals, sizes = with_target.sum(axis=1).reshape(count, -1), alone.sum(axis=1)
            totals -= np.outer(sizes, ratio(totals.sum(axis=0), sizes.sum()))
            # What the clusters' totals vary beyond what their rows would give one by one.
            excess = (totals**2).sum() / max(self._target_freedom, 1) * count / max(count - 1, 1)
            excess -= self._unequal * sizes.sum()
            pairs = sizes @ sizes - self._mass @ self._mass
            correlation = max(float(excess / pairs), 0.0) if self._grouped and pairs > 1e-9 * (sizes @ sizes) else 0.0
            self._clusterings[count] = with_target, alone, correlation
        return self._clusterings[count]

    def of_numbers(self, values: Floats) -> tuple[Floats, Floats]:
        """For rows x columns, with NaN for missing: each column's statistic and p-value."""
        with_target, alone, correlation = self._clusters(1)
        present = np.abs(values) < LARGEST
        values = np.where(present, values - np.fmin.reduce(np.where(present, values, np.nan), axis=0), 0.0)
        values = ratio(values, values.max(axis=0))
        mass = self._mass @ present
        values = (values - ratio(self._mass @ values, mass)) * present
        values = ratio(values, np.sqrt(self._mass @ values**2))
        column_totals, leverage = (alone @ values).T, (alone @ values**2).T
        target_mean = ratio(self._target.T @ (present * 1.0), mass).T
        parts = (with_target @ values).T.reshape(len(leverage), -1, self._width)
        parts -= column_totals[:, :, None] * target_mean[:, None]
        sums = parts.sum(axis=1)
        residuals = parts - leverage[:, :, None] * sums[:, None]
        # A fit leans towards each cluster by its leverage, which makes that cluster's residual too small.
        mean_leverage = ratio(column_totals**2, leverage * mass[:, None])
        residuals /= np.sqrt(np.maximum(1 - leverage - mean_leverage, 1e-3))[:, :, None]
        clumping, freedom = np.vecdot(column_totals, column_totals), leverage.any(axis=1) * 1.0
        return self._verdict(ClusterScores(sums, residuals, leverage, clumping, freedom), correlation)

    def of_codes(self, codes: Ints) -> tuple[Floats, Floats]:
        """For one column of levels or bins."""
        codes = codes.astype(np.intp) - int(codes.min())
        filled = np.bincount(codes, self._mass) > 0
        if filled.sum() < 2:
            return np.zeros(1), np.ones(1)
        with_target, alone, correlation = self._clusters(int(filled.sum()))
        indicators = scipy.sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        mass = (alone @ indicators).toarray()[:, None, filled]
        table = (with_target @ indicators).toarray()[:, filled].reshape(len(mass), self._width, -1)
        level_mass = mass.sum(axis=0)
        share = level_mass / level_mass.sum()

        def contrasts(by_level: Floats) -> Floats:
            return np.asarray((by_level - by_level.sum(axis=-1, keepdims=True) * share) / np.sqrt(level_mass))

        totals, owned = table.sum(axis=0), mass / level_mass
        # A level that lies in one cluster fits it exactly. That cluster is measured from the overall mean instead.
        lonely = owned > 1 - 1e-9
        residuals = table - mass * np.where(lonely, totals.sum(axis=1)[:, None] / level_mass.sum(), totals / level_mass)
        # The others are measured from the rest of their level, as a jackknife would.
        residuals /= np.where(lonely, 1.0, 1 - owned)
        freedom = np.array([filled.sum() - 1.0])
        scores = ClusterScores(
            sums=contrasts(totals).reshape(1, -1),
            residuals=contrasts(residuals).reshape(1, len(mass), -1),
            leverage=(owned * (1 - share)).sum(axis=2).T / freedom,
            clumping=(contrasts(mass) ** 2).sum() / freedom,
            freedom=freedom,
        )
        return self._verdict(scores, correlation)

    def _verdict(self, scores: ClusterScores, correlation: float) -> tuple[Floats, Floats]:
        freedom = scores.freedom * self._target_freedom
        # Moulton's design effect: what a correlation within groups does to a column that is also alike within them.
        design_effect = np.maximum(self._unequal, correlation * scores.clumping)
        by_model = scipy.special.chdtrc(np.maximum(freedom, 1), scores.statistic / design_effect)
        return scores.statistic / self._unequal, np.where(freedom > 0, np.maximum(by_model, scores.p_value), 1.0)
