"""Mutual information from counts, in nats, and how much of it chance alone would give."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from featsift.arrays import Floats
from featsift.statistics.centred import ratio
from featsift.statistics.counts import Counts

# A cell that expects more rows than this has the large-sample bias. Below it the exact sum ends within TERMS terms.
WELL_FILLED = 30
TERMS = 80


@dataclass(frozen=True)
class Information:
    """One entry per column."""

    observed: Floats
    chance: Floats  # the mean of `observed` over all shuffles of the labels
    freedom: Floats
    rows: float

    @property
    def excess(self) -> Floats:
        """Below 0 for about half of all unrelated columns."""
        excess = self.observed - self.chance
        return np.where(np.abs(excess) > 1e-12 * self.chance, excess, 0.0)

    @property
    def corrected(self) -> Floats:
        return np.maximum(self.excess, 0.0)

    @property
    def p_value(self) -> Floats:
        """The G-test, scaled down where thin cells raise its mean, and never up: sparse tables err towards 1."""

        inflation = np.maximum(ratio(2 * self.rows * self.chance, self.freedom), 1.0)
        return np.asarray(scipy.special.chdtrc(np.maximum(self.freedom, 1), 2 * self.rows * self.observed / inflation))


def information(counts: Counts) -> Information:
    table, labels, freedom = counts.table, counts.label_totals, counts.freedom
    rows, bins = float(labels.sum()), table.sum(axis=1)
    if not freedom.any():
        return Information(freedom, freedom, freedom, rows)
    lift = ratio(table * rows, np.outer(bins, labels))
    observed = counts.total((table * np.log(lift, out=lift, where=lift > 0)).sum(axis=1))
    chance = counts.total(_by_chance(bins, labels[labels > 0]))
    return Information(np.maximum(observed, 0) * (freedom > 0) / rows, chance * (freedom > 0) / rows, freedom, rows)


def conditional(counts: Counts, kinds: int) -> Information:
    """For labels made as `stratum * kinds + label`: the information on the label that is left within the strata."""
    starts = range(0, counts.table.shape[1], kinds)
    parts = [information(Counts(counts.table[:, start : start + kinds], counts.sizes)) for start in starts]
    rows = np.array([part.rows for part in parts])
    observed, chance = rows @ np.array([[part.observed, part.chance] for part in parts]).swapaxes(0, 1) / rows.sum()
    return Information(observed, chance, np.sum([part.freedom for part in parts], axis=0), float(rows.sum()))


def _by_chance(bins: Floats, labels: Floats) -> Floats:
    """For each bin, the sum over the labels of the mean of n log(n / expected n), with both totals held fixed."""
    whole_bins, whole_labels = _whole(bins), _whole(labels)
    rows = whole_labels.sum()
    sizes, index = np.unique(np.minimum(whole_bins, rows), return_inverse=True)
    label_sizes, repeats = np.unique(whole_labels, return_counts=True)
    one, other = np.meshgrid(sizes, label_sizes, indexing="ij")
    bias = (1 - one / rows) * (rows - other) / (2 * (rows - 1))
    thin = one * other <= WELL_FILLED * rows
    bias[thin] = _hypergeometric_mean(one[thin], other[thin], rows)
    return np.asarray((bias @ repeats)[index] * np.minimum(bins / whole_bins, 1.0))


def _whole(totals: Floats) -> Floats:
    """Weighted totals as rows. The nudge keeps a half from being rounded by its last bit."""
    return np.asarray(np.maximum(np.floor(totals + 0.500001), 1.0))


def _hypergeometric_mean(one: Floats, other: Floats, rows: float) -> Floats:
    n, expected = np.maximum(one + other - rows, 0.0), one * other / rows
    odds, mass, total = np.ones(len(n)), np.zeros(len(n)), np.zeros(len(n))
    for _ in range(int(min(np.minimum(one, other).max(initial=0), TERMS)) + 1):
        mass += odds
        total += odds * n * np.log(np.maximum(n, 1) / expected)
        odds *= (one - n) * (other - n) / ((n + 1) * (rows - one - other + n + 1))
        n += 1
    return total / mass


def told_share(counts: Counts) -> Floats:
    """How much of each column's own entropy the labels tell, beyond chance: 1 where they fix its bin."""
    found = information(counts)
    share = counts.table.sum(axis=1) / found.rows
    entropy = -counts.total(share * np.log(share, out=np.zeros_like(share), where=share > 0))
    room = entropy - found.chance
    return np.minimum(ratio(found.corrected, room * (room > 1e-9 * entropy)), 1.0)
